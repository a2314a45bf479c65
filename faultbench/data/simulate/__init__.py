"""Simulated processes. Nothing here is measured data."""
