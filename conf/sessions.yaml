# wikiflow run sessions. Paths are relative to this file, and flags override it.
input: ../datasets/history.xml.bz2
cutoff: 1h
