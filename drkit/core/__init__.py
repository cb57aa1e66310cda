"""The contract and the fit pipeline that all methods share. The methods are plugins."""
