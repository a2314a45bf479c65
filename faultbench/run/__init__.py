"""From a config to a results folder: the runner, its workers, and comparisons."""
