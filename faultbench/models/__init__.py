"""One-class detectors. Each fits rows and returns a scorer, for which higher is worse."""

# Each is a dataclass whose fields are filled from the config's `classifier` keys of the same names.
# They are named, not imported, because a config is checked and a model applied without the solver.
DETECTORS = {
    "svdd": "faultbench.models.one_class.svdd:Svdd",
    "mddm": "faultbench.models.one_class.mddm:Mddm",
    "pca": "faultbench.models.one_class.pca:Pca",
}
