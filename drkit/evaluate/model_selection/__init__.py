"""Splitting, fitting and scoring for compare, tune and stability."""
