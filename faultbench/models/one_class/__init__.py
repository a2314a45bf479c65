"""One-class detectors. Each fits rows and returns a scorer, for which higher is worse."""
