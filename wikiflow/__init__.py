"""Wikipedia and log analytics on an embedded MapReduce core."""
