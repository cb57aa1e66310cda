"""Kernel functions, Nystrom features, landmarks, classical MDS and interpolation."""
