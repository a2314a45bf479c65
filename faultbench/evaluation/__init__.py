"""Folds, held-out error, significance and correlation."""
