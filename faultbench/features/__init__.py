"""Causal steps from readings to what a learner sees."""
