"""Optimizers. Each minimises an objective over subsets and grid settings, and knows nothing of faults."""
