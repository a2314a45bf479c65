"""From a config file and --set options to a checked config, and back to text."""

from collections.abc import Sequence
from difflib import get_close_matches
from os.path import abspath, expanduser
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel

from faultbench.config.common import BaseConfig, Named
from faultbench.config.kinds import KINDS
from faultbench.config.problems import blocks_at, validate
from faultbench.config.yaml_text import parse_yaml, read_yaml, write_yaml
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError

Key = tuple[str, ...]


def load_config(path: Path, overrides: Sequence[str] = ()) -> BaseConfig:
    """The config in a file, after `key=value` overrides, with every path made absolute."""
    tree = read_yaml(path)
    changes = [parse_override(override) for override in overrides]
    source = f"{path} with --set" if changes else str(path)
    model_class = _class_of(dict(changes).get(("kind",), tree.get("kind", "detection")), source)
    # A block whose keys are all commented out means its defaults.
    tree = {
        key: {} if value is None and _needs_keys(model_class, key) else value for key, value in tree.items()
    }
    for key, value in changes:
        tree = _with_value(model_class, tree, key, value)
    config = validate(model_class, tree, source)
    if config.dataset.path is None and config.dataset.builtin is None:
        raise InputError(f"{source}: dataset needs a `path` to a data file, or `builtin: iris`.")
    typed = [leaf for key, value in changes for leaf in _leaves(key, value)]
    return _with_absolute_paths(config, (), path.parent, typed)


def dataset_from_options(given: dict[str, Any], overrides: Sequence[str]) -> DatasetSpec:
    """For commands that take a data file in place of a config. `dataset.` may be left off a key."""
    tree = {key: value for key, value in given.items() if value not in (None, [])}
    for key, value in map(parse_override, overrides):
        tree = _with_value(DatasetSpec, tree, key[1:] if key[0] == "dataset" and key[1:] else key, value)
    return validate(DatasetSpec, tree, "--set")


def dump_config(config: BaseModel) -> str:
    """YAML with every default filled in, which loads back to an equal config."""
    return write_yaml(config.model_dump(mode="json"))


def _class_of(kind: Any, source: str) -> type[BaseConfig]:
    if not isinstance(kind, str) or kind not in KINDS:
        nearest = get_close_matches(str(kind).lower(), KINDS, n=1)
        remedy = f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(KINDS)}."
        raise InputError(f"{source}: kind: '{kind}' is not a kind of experiment; {remedy}")
    return resolve_name(KINDS[kind].config)


def _needs_keys(model_class: type[BaseModel], key: str) -> bool:
    field = model_class.model_fields.get(key)
    return field is not None and field.annotation in blocks_at(model_class, [key])


def parse_override(override: str) -> tuple[Key, Any]:
    name, equals, text = override.partition("=")
    key = tuple(part.strip() for part in name.replace("β", "beta").split("."))
    if not equals or not all(key) or len(key) > 16:
        raise InputError(f"--set {override}: write key=value, such as optimizer.population=10.")
    # A lone mark, as in separator=, or a pattern such as %y/%m/%d or *_setpoint would be YAML syntax.
    is_mark = (len(text) == 1 and not text.isalnum() and text != "~") or text.startswith(("%", "*"))
    return key, text if is_mark else parse_yaml(text, f"--set {name}")


def _with_value(model_class: type[BaseModel], node: Any, key: Key, value: Any, depth: int = 0) -> Any:
    """A copy of the node with one key set; a block that is set keeps its other keys."""
    blocks = blocks_at(model_class, key[:depth])
    node = _long_form(node, blocks)
    if depth == len(key):
        value = _long_form(value, blocks)
        return node | value if isinstance(node, dict) and isinstance(value, dict) and value else value
    block = dict(node) if isinstance(node, dict) else {}
    name = key[depth]
    if name == "beta":
        block.pop("β", None)
    block[name] = _with_value(model_class, block.get(name), key, value, depth + 1)
    return block


def _long_form(node: Any, blocks: list[type[BaseModel]]) -> Any:
    if isinstance(node, str) and any(issubclass(block, Named) for block in blocks):
        return {"name": node}
    if isinstance(node, str | list) and DatasetSpec in blocks:
        return {"path": node}
    return node


def _leaves(key: Key, value: Any) -> list[Key]:
    if not isinstance(value, dict):
        return [key]
    return [leaf for name, inner in value.items() for leaf in _leaves((*key, name), inner)]


def _with_absolute_paths(value: Any, key: Key, folder: Path, typed: list[Key]) -> Any:
    """Paths start at the config's folder, except those typed on the command line."""
    if isinstance(value, Path):
        start = Path.cwd() if any(key[: len(leaf)] == leaf for leaf in typed) else folder.resolve()
        # pathlib's own versions fail on an unknown ~user and follow links, which would rename the file.
        return Path(abspath(start / expanduser(value)))  # noqa: PTH100, PTH111
    if isinstance(value, list):
        return [_with_absolute_paths(item, key, folder, typed) for item in value]
    if isinstance(value, BaseModel):
        given = {name: getattr(value, name) for name in value.model_fields_set}
        anchored = {name: _with_absolute_paths(v, (*key, name), folder, typed) for name, v in given.items()}
        return value.model_copy(update=anchored)
    return value
