"""Apply a saved regression or forecast model to new rows."""

PREDICTIONS = "predictions.csv"
