"""Hadoop's SequenceFiles, read and written with no Java."""
