"""New rows through a saved model."""
