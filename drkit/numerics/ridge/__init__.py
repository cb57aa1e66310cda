"""Ridge regression with selection of the penalty."""
