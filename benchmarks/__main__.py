"""python -m benchmarks speed|accuracy|isolation|prediction|standing|thesis [TABLE]..."""

import os
import sys
from importlib import import_module

# One thread for us and for every peer.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

SUITES = {
    "speed": ("search_speed", "labelled_speed", "commands", "reading", "sweep"),
    "accuracy": ("labelled", "selection", "monitoring", "series"),
    "isolation": ("isolation",),
    "prediction": ("prediction", "prediction_sets"),
    "standing": ("standing",),
    "thesis": ("thesis",),
}

suite, *wanted = sys.argv[1:]
tables = {
    table.__name__: table for name in SUITES[suite] for table in import_module(f"benchmarks.{name}").TABLES
}
if unknown := set(wanted) - set(tables):
    sys.exit(f"No table {', '.join(unknown)}; choose from {', '.join(tables)}.")
for name in wanted or tables:
    tables[name]()
