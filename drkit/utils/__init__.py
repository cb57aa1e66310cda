"""General helpers that are independent of dimensionality reduction."""
