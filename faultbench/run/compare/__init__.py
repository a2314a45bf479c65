"""Methods side by side, on the same folds and budget."""
