# wikiflow run intertime. Paths are relative to this file, and flags override it.
input: ../datasets/history.xml.bz2
dim: user
# output: ../out/intertimes.tsv
# namespace: [0]
# user_kind: [account]
# sample: 100000
