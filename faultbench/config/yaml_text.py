"""YAML as people write it: NO and 10:30 are text, 1e-4 is a number, and a repeated key is a mistake."""

import json
import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from faultbench.data.read.decoding import decode
from faultbench.errors import InputError

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 200_000  # after aliases are expanded

_TAG = "tag:yaml.org,2002:"
_FLOAT = re.compile(r"[-+]?(?:[0-9]{1,99}\.[0-9]*|\.[0-9]+|[0-9]{1,99})(?:[eE][-+]?[0-9]+)?\Z")
_PLAIN_SCALARS = {
    "null": re.compile(r"(?:~|null|Null|NULL|)\Z"),
    "bool": re.compile(r"(?:true|True|TRUE|false|False|FALSE)\Z"),
    "int": re.compile(r"[-+]?[0-9]{1,99}\Z"),
    "float": _FLOAT,
    "merge": re.compile(r"<<\Z"),
}


class _Spelled:
    """A number that remembers its spelling, in case it turns out to name a column, as 007 or 1.10 may."""

    spelling: str

    def __str__(self) -> str:
        return self.spelling


class _SpelledInt(_Spelled, int):
    pass


class _SpelledFloat(_Spelled, float):
    pass


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(_TAG + name, pattern) for name, pattern in _PLAIN_SCALARS.items()]
    }
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise yaml.MarkedYAMLError(None, None, f"nested more than {MAX_DEPTH} deep", self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_number(self, node: Any) -> float:
        plain, spelled = (int, _SpelledInt) if node.tag.endswith("int") else (float, _SpelledFloat)
        if str(plain(node.value)) == node.value:
            return plain(node.value)
        number = spelled(node.value)
        number.spelling = node.value
        return number


_Loader.add_constructor(_TAG + "int", _Loader.construct_number)
_Loader.add_constructor(_TAG + "float", _Loader.construct_number)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_list(self, data: Any) -> Any:
        one_line = not any(isinstance(item, dict | list) for item in data)
        return self.represent_sequence(_TAG + "seq", data, flow_style=one_line)


_Dumper.add_representer(list, _Dumper.represent_list)
_Dumper.add_implicit_resolver(_TAG + "float", _FLOAT, list("-+.0123456789"))


def read_yaml(path: Path) -> dict[str, Any]:
    """The keys and values in a YAML file."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a YAML file.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES:,} bytes, too large for a config. Is it a data file?")
    # Text pasted from a web page is often indented with no-break spaces.
    tree = parse_yaml(decode(content, str(path)).replace("\xa0", " "), str(path))
    if not isinstance(tree, dict):
        problem = "is empty" if tree is None else "holds no `key: value` lines"
        raise InputError(f"{path} {problem}. `faultbench init DATA` writes a config for a data file.")
    return tree


def parse_yaml(text: str, source: str) -> Any:
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return None
        _check_nodes(root)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        raise InputError(_explain(error, text, source)) from None
    except (yaml.YAMLError, ValueError, TypeError, LookupError, AttributeError) as error:
        # PyYAML lets plain exceptions through for a value that does not fit its !!tag.
        raise InputError(f"{source} is not valid YAML: {str(error).splitlines()[0]}") from None


def write_yaml(tree: Any) -> str:
    return yaml.dump(tree, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def one_line(value: Any) -> str:
    """A value as it would be typed after --set KEY=."""
    if isinstance(value, str) and re.fullmatch(r"[^\W\d][\w./-]*", value) and parse_yaml(value, "") == value:
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def _check_nodes(root: yaml.Node) -> None:
    """Walk the tree as aliases would expand it, stopping at the limits and at a repeated key."""
    waiting = [(root, 0)]
    seen = 1
    while waiting:
        node, depth = waiting.pop()
        if isinstance(node, yaml.ScalarNode):
            continue
        children = node.value
        if isinstance(node, yaml.MappingNode):
            _require_distinct_keys([key for key, _ in node.value])
            children = [value for _, value in node.value]
        seen += len(children)
        if seen > MAX_VALUES or depth > MAX_DEPTH:
            problem = f"aliases expand to more than {MAX_VALUES:,} values or {MAX_DEPTH} levels"
            raise yaml.MarkedYAMLError(None, None, problem, node.start_mark)
        waiting += [(child, depth + 1) for child in children]


def _require_distinct_keys(keys: list[yaml.Node]) -> None:
    lines: dict[str, int] = {}
    for key in keys:
        if not isinstance(key, yaml.ScalarNode):
            raise yaml.MarkedYAMLError(None, None, "a key must be a plain name", key.start_mark)
        if key.value in lines:
            problem = f"'{key.value}' is given twice, first on line {lines[key.value]}; keep one"
            raise yaml.MarkedYAMLError(None, None, problem, key.start_mark)
        lines[key.value] = key.start_mark.line + 1


def _explain(error: yaml.MarkedYAMLError, text: str, source: str) -> str:
    problem = str(error.problem)
    mark = error.problem_mark or error.context_mark
    line = mark.line + 1 if mark else 1
    if "'\\t'" in problem:
        problem = "YAML does not allow a tab here; use spaces"
    elif "escape" in problem:
        problem = "a backslash inside double quotes is an escape; use single quotes, or / in paths"
    elif "<document start>" in problem:  # as for a table whose header starts with a quoted name
        problem = "this is not YAML. `faultbench init DATA` writes a config for a data file"
    elif error.context or "not allowed here" in problem:
        problem = f"{error.context or 'not valid YAML'}, {problem}. Check the indentation, quotes and colons"
    written = "".join(text.splitlines()[line - 1 : line]).strip()[:100]
    return f"{source}, line {line}: {problem}." + (f"\n  {written}" if written else "")
