"""Print the number of rows in a result, and a hash of chosen values that ignores the rows' order.

usage: digest.py FILE EXPRESSIONS [COLUMNS]     (COLUMNS if the file has no header)
"""

import sys

import duckdb

path, expressions, *header = sys.argv[1:]
if path.endswith((".parquet", ".jsonl", ".json")):
    table = f"(SELECT COLUMNS(*)::VARCHAR FROM '{path}')"
else:
    names = f"names={header[0].split(',')}, header=false" if header else "header=true"
    delimiter = "," if ".csv" in path else "\t"
    table = f"""read_csv('{path}', all_varchar=true, delim='{delimiter}', quote='"', {names})"""
database = duckdb.connect()
database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
print(*database.sql(f"SELECT count(*), sum(hash({expressions})) FROM {table}").fetchall()[0])
