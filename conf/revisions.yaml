# wikiflow run revisions
inputs: ../datasets/history.xml.bz2
