"""What several jobs need: their documents and events, and the options that select them."""
