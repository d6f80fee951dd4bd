"""From a request (flags, YAML or a Python call) to a published result."""
