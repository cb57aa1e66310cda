"""Discovery and listing of plugins."""
