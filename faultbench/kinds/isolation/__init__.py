"""Fault isolation: detect a fault, then say which one it is."""
