"""One-class detectors. Each fits rows and returns a scorer, for which higher is worse."""

# Each is a dataclass whose fields are filled from the config's `classifier` keys of the same names.
# They are named, not imported, because a config is checked and a model applied without the solver.
DETECTORS = {
    "svdd": "faultbench.detectors.svdd:Svdd",
    "mddm": "faultbench.detectors.mddm:Mddm",
    "pca": "faultbench.detectors.pca:Pca",
}
