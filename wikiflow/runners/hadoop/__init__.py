"""Runs a job's steps on a cluster, through Hadoop Streaming."""
