"""What a comparison's folder holds so that it can be repeated: configs, data, plug-ins and versions."""

import gzip
import platform
import re
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from faultbench import __version__
from faultbench.config.loader import with_paths
from faultbench.config.plugins import SOURCES, plugin_file
from faultbench.config.yaml_text import write_yaml
from faultbench.run.compare.plan import Study
from faultbench.wording import listed

_MOST_COPIED = 50 * 2**20  # bytes of data
_LIBRARIES = ("numba", "numpy", "pandas", "pyarrow", "PyWavelets", "scikit-learn", "scipy")


class Record(NamedTuple):
    config_text: str  # a comparison file with every config inside it
    files: dict[str, bytes]
    summary: dict[str, object]
    notes: list[str]


def record_of(study: Study, plugins: Sequence[str]) -> Record:
    files: dict[str, bytes] = {}
    copies: dict[Path, Path] = {}

    def copied(path: Path, prefix: str = "data-", is_table: bool = False) -> Path:
        if path not in copies:
            copies[path] = path
            if path.is_file() and path.stat().st_size + sum(map(len, files.values())) <= _MOST_COPIED:
                name = re.sub(r"[^\w.-]", "_", path.name.removeprefix(prefix))
                content = path.read_bytes()
                # Packed, as its cells are not defused for a spreadsheet.
                if is_table and name.lower().endswith(".csv"):
                    name, content = f"{name}.gz", gzip.compress(content, 1, mtime=0)
                name = f"{len(files)}-{name}" if (prefix + name).lower() in map(str.lower, files) else name
                copies[path], files[prefix + name] = Path(prefix + name), content
        return copies[path]

    loaded = [str(copied(file, "plugin-")) if (file := plugin_file(name)) else name for name in plugins]
    copies.clear()
    configs = {
        case: with_paths(
            draft.as_written(), lambda path, key: copied(path, is_table="column_names" not in key)
        ).model_dump(mode="json", exclude_unset=True)
        for case, draft in study.cases.items()
    }
    methods = [method.model_dump(mode="json", exclude_defaults=True) for method in study.methods]
    tree = {"configs": configs, "methods": methods, "sweep": study.sweep, "repeats": study.repeats}
    command = " ".join(["faultbench compare config.yaml", *(f"--plugin {name}" for name in loaded)])
    versions = _versions()
    lines = [f"# Python {platform.python_version()} on {platform.system()} {platform.machine()}"]
    files["requirements.txt"] = "\n".join([*lines, *map("==".join, versions.items()), ""]).encode()
    notes = []
    if any(path != copy for path, copy in copies.items()):
        notes.append("The results folder holds a copy of the data; mind that before you share it.")
    if left := [str(path) for path, copy in copies.items() if path == copy]:
        notes.append(
            f"To repeat this comparison you also need {listed(left)}, which the folder does not hold."
        )
    return Record(
        f"# To repeat it, in this folder: {command}\n{write_yaml(tree)}",
        files,
        {"repeat": command, "versions": {"python": platform.python_version()} | versions},
        notes,
    )


def _versions() -> dict[str, str]:
    """With plug-ins, of every library that is loaded, as any of those may be theirs."""
    names = set(_LIBRARIES)
    if SOURCES:
        homes = metadata.packages_distributions()
        names.update(name for module in list(sys.modules) for name in homes.get(module, ()))
    others = {name.lower(): metadata.version(name) for name in sorted(names - {"faultbench"}, key=str.lower)}
    return {"faultbench": __version__} | others
