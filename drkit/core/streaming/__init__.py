"""Out-of-core input: tables that are read in blocks of rows."""
