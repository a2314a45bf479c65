"""Learners that are fitted to normal rows and faults alike, and score a row by its log-odds of a fault."""
