"""Fitted scikit-learn models as plain arrays, which a model file can hold and which predict on their own.

Each has `predict(rows)`, which gives one column an output and NaN for a row with a missing value.
"""
