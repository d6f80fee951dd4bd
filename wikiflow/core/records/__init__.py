"""Record steps: Dumbo's pairs of Python objects, on the same shuffle as batches."""
