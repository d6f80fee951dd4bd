# wikiflow run join. Paths are relative to this file, and flags override it.
input: [../datasets/edits.tsv, ../datasets/users.tsv]
on: user_id
how: inner
