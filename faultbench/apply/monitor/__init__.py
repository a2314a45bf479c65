"""Judge a stream of new rows with a saved model, in memory that does not grow with its length."""
