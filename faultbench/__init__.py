"""Fault detection with a search for the few variables that matter."""

__version__ = "0.1.0"
