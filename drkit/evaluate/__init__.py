"""Evaluate data, embeddings and methods, with one module for each public function."""
