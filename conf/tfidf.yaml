# wikiflow run tfidf
inputs: ../datasets/history.xml.bz2
top: 5
min_df: 2
