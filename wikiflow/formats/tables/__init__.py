"""Tables: delimited text, JSON lines, Parquet and mediawiki_history."""
