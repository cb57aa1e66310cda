"""The base classes and records that a plugin author uses."""
