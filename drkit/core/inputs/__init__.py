"""Validation and preprocessing of X and y."""
