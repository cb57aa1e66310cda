"""Inference of a table's layout, header, column roles, label format and missing-value codes.

The thresholds in this package are heuristics. They are not fitted to a corpus of files.
"""
