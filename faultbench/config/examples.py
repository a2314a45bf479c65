"""The configs and data that come with faultbench, as `init --example` writes them."""

import re
from difflib import get_close_matches
from pathlib import Path

from faultbench.config.schema import SCHEMA_LINE, schema_beside
from faultbench.errors import InputError


def example_files(name: str, config: Path) -> tuple[dict[Path, bytes], list[str]]:
    """The example's config, the configs and data that it names, and notes."""
    root = examples_folder()
    shipped = {path.stem: path for path in sorted((root / "configs").glob("*.yaml"))}
    if name not in shipped:
        hint = "".join(f" Did you mean '{near}'?" for near in get_close_matches(name, shipped, n=1))
        raise InputError(f"There is no example '{name}'.{hint} The examples are {', '.join(shipped)}.")
    files, notes = {}, []
    waiting = {config: shipped[name]}
    while waiting:
        destination, origin = waiting.popitem()
        text = origin.read_text(encoding="utf-8")
        settings = re.sub(r"(?m)(^|\s)#.*", "", text)
        # A comment may name a file too, such as new rows to monitor.
        patterns = dict.fromkeys(re.findall(r"\.\./(data/[^\s,'\"}\]]*\w)", text))
        text = re.sub(r"(?m)^# yaml-language-server:.*\n", "", text).replace("../data/", "data/")
        files[destination] = ((SCHEMA_LINE if is_experiment(text) else "") + text).encode()
        for pattern in patterns:
            found = [path for path in root.glob(pattern) if path.is_file()]
            files |= {config.parent / path.relative_to(root): path.read_bytes() for path in found}
            if not found:
                notes.append(f"{pattern} does not come with faultbench; {destination} says where to get it.")
        for stem in re.findall(r"(?<![\w/-])([\w-]+)\.yaml", settings):
            if stem in shipped and (sibling := config.parent / f"{stem}.yaml") not in files:
                waiting[sibling] = shipped[stem]
    return files | schema_beside(config), notes


def is_experiment(config_text: str) -> bool:
    """As opposed to a comparison of experiments."""
    return re.search(r"(?m)^dataset:", config_text) is not None


def examples_folder() -> Path:
    """Inside the package when installed from a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "examples" if (package / "examples").is_dir() else package.parent
