"""MediaWiki XML dumps."""
