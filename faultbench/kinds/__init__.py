"""The four kinds of experiment, each from its config to its model and report."""
