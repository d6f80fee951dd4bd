# wikiflow batch conf/nightly.yaml. {date} is yesterday in this zone, and paths are relative to this file.
timezone: UTC
jobs:
  intertimes:
    config: intertime.yaml
    input: ../datasets/edits.tsv
    output: ../out/{date}/intertimes.tsv
    min_rows: 100
  named-intertimes:
    job: join
    input: ["../out/{date}/intertimes.tsv", ../datasets/users.tsv]
    output: ../out/{date}/intertimes-by-cohort.tsv
    on: user_id
  top-clients:
    job: ipcount
    input: ../datasets/access.log*
    output: ../out/{date}/top-clients.tsv
    top: 100
    max_counter: {bad records: 100}
    # With your own logs as input, these cut exactly yesterday out of them:
    # since: "{date}"
    # until: "{date+1}"
