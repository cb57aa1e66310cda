"""Principal axes of dense or sparse data, up to the numerical rank.

Each solver tries a fast method first, and checks that the smallest variance exceeds that method's
round-off. If it does not, it may be round-off or belong to a column in small units, and a slower,
rank-revealing method on columns of unit norm tells which.
"""
