"""Benchmark methods across data sets and seeds, with stored results and rank statistics."""
