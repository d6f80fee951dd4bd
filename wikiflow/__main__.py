from wikiflow.cli.main import main

main()
