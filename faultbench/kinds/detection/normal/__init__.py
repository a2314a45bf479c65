"""Detection with `classifier: auto`, learnt from normal rows alone."""
