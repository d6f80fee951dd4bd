# wikiflow run reverts
inputs: ../datasets/history.xml.bz2
radius: 15
