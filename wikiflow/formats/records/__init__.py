"""Files to pairs and back, for record steps."""
