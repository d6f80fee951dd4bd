"""Steps, the shuffle and counters. Knows nothing of Wikipedia, logs, Hadoop or click."""
