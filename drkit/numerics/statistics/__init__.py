"""Column statistics, moments, duplicate detection and sampling."""
