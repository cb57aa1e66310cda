"""Eigensolvers for symmetric matrices."""
