"""What is done with results: sampling, the mixture fit, plots."""
