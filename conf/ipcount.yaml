# wikiflow run ipcount
inputs: ../datasets/access.log
excludes: ../datasets/excludes.txt
