"""Learners. Each is a frozen dataclass of its settings, whose `fit` returns a model that is plain arrays."""
