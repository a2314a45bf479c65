"""Forecast demand, bill it, and try out ways to save."""
