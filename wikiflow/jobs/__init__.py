"""The built-in jobs. Each is a module with `build(flow, inputs, options)`, and perhaps `Options`."""

# The summaries stand here so that listing the jobs imports none of them.
BUILT_IN = {
    "intertime": "The time between consecutive events of each user or page.",
    "sessions": "Each user's or page's bursts of activity.",
    "reverts": "The edits that restore an earlier version of their page.",
    "revisions": "A MediaWiki dump as a table.",
    "ipcount": "Requests for each client in access logs.",
    "join": "The rows of two inputs, matched on key columns.",
    "tfidf": "The weight of each term in each document.",
}
