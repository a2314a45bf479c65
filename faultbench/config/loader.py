"""From a config file and --set options to a checked config, and back to text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from os.path import abspath, expanduser
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from faultbench.config.common import BaseConfig, Named
from faultbench.config.kinds import KINDS
from faultbench.config.methods import foreign_keys, without
from faultbench.config.problems import blocks_at, validate
from faultbench.config.yaml_text import parse_yaml, read_yaml, write_yaml
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError

Key = tuple[str, ...]


def load_config(path: Path, overrides: Sequence[str] = ()) -> BaseConfig:
    """The config in a file, after `key=value` overrides, with every path made absolute."""
    config, complaints = Draft.of(path).changed(overrides).settled()
    if complaints:
        raise InputError(next(iter(complaints.values())))
    return config


@dataclass(frozen=True)
class Draft:
    """A config's tree and the overrides so far."""

    tree: dict[str, Any]
    name: str  # for messages
    folder: Path  # where its paths start
    changes: tuple[tuple[Key, Any], ...] = ()

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls(read_yaml(path), str(path), path.parent)

    def changed(self, overrides: Sequence[str]) -> Self:
        return replace(self, changes=(*self.changes, *map(parse_override, overrides)))

    @property
    def config_class(self) -> type[BaseConfig]:
        return _class_of(dict(self.changes).get(("kind",), self.tree.get("kind", "detection")), self._source)

    def as_written(self) -> BaseConfig:
        model_class = self.config_class
        # A block whose keys are all commented out means its defaults.
        tree: Any = {k: {} if v is None and _needs_keys(model_class, k) else v for k, v in self.tree.items()}
        for key, value in self.changes:
            tree = _with_value(model_class, tree, key, value)
        config = validate(model_class, tree, self._source)
        if config.dataset.path is None and config.dataset.builtin is None:
            raise InputError(f"{self._source}: dataset needs a `path` to a data file, or `builtin: iris`.")

        def absolute(path: Path, key: Key) -> Path:
            start = Path.cwd() if self._was_typed(key) else self.folder.resolve()
            # pathlib's own versions fail on an unknown ~user and follow links, which would rename the file.
            return Path(abspath(start / expanduser(path)))  # noqa: PTH100, PTH111

        return with_paths(config, absolute)

    def settled(self) -> tuple[BaseConfig, dict[str, str]]:
        """The config without the keys that its methods lack, and for each a complaint.

        There is none for a key of the file's own method, when an override has named another.
        """
        config, complaints = self.as_written(), {}
        for name in {"optimizer", config.learner_key} & set(type(config).model_fields):
            block = getattr(config, name)
            for key in foreign_keys(block):
                is_own = not self._was_typed((name, *key)) and self._suits_the_file(type(block), name, key)
                # A results folder's config.yaml names the default kernel, whatever the detector.
                if not is_own and not (key == ("kernel",) and block.kernel != "poly"):
                    dotted = ".".join((name, *key))
                    complaints[dotted] = (
                        f"{self._source}: {dotted} does not apply to {block.name}. Leave it out."
                    )
                config = config.model_copy(update={name: without(getattr(config, name), key)})
        return config, complaints

    @property
    def _source(self) -> str:
        return f"{self.name} with --set" if self.changes else self.name

    def _was_typed(self, key: Key) -> bool:
        leaves = (leaf for changed, value in self.changes for leaf in _leaves(changed, value))
        return any(key[: len(leaf)] == leaf[: len(key)] for leaf in leaves)

    def _suits_the_file(self, block: type[BaseModel], name: str, key: Key) -> bool:
        try:
            return not {key, key[:1]} & set(foreign_keys(block.model_validate(self.tree.get(name) or {})))
        except ValidationError:
            return False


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
    if key in (("optimizer",), ("classifier",), ("model",)) and isinstance(value, str):
        return [(*key, "name")]
    if not isinstance(value, dict):
        return [key]
    return [leaf for name, inner in value.items() for leaf in _leaves((*key, name), inner)]


def with_paths(value: Any, change: Callable[[Path, Key], Path], key: Key = ()) -> Any:
    """A config in which each path is changed, given the key that it stands at."""
    if isinstance(value, Path):
        return change(value, key)
    if isinstance(value, list):
        return [with_paths(item, change, key) for item in value]
    if isinstance(value, BaseModel):
        changed = {
            name: with_paths(getattr(value, name), change, (*key, name)) for name in value.model_fields_set
        }
        return value.model_copy(update=changed)
    return value
