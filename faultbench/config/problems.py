"""Pydantic's errors as sentences about the user's own keys."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from faultbench.errors import InputError

Model = TypeVar("Model", bound=BaseModel)
Key = tuple[str | int, ...]

_MOST_SHOWN = 20
_EXPECTED = {
    "bool": "true or false",
    "dict": "a block of keys",
    "float": "a number",
    "int": "a whole number",
    "list": "a list",
    "model": "a block of keys",
    "path": "a path",
    "string": "a name",
    "tuple": "a list",
}


def validate(model_class: type[Model], tree: Any, source: str) -> Model:
    """The tree as a model, or one InputError that lists everything wrong with it."""
    try:
        return model_class.model_validate(tree)
    except ValidationError as error:
        problems = list(_describe(model_class, error.errors()))
    if len(problems) == 1:
        raise InputError(f"{source}: {problems[0]}")
    raise InputError("\n  ".join([f"{source} has {len(problems)} problems:", *problems[:_MOST_SHOWN]]))


def blocks_at(model_class: type[BaseModel], key: Sequence[str | int]) -> list[type[BaseModel]]:
    """The blocks that may stand at a key."""
    return _follow(model_class, key)[1]


def keys_of(block: type[BaseModel]) -> dict[Any, Any]:
    """Its fields as a config spells them, since `from` cannot name one in Python."""
    return {field.alias or name: field for name, field in block.model_fields.items()}


def _blocks_in(annotation: Any) -> list[type[BaseModel]]:
    if arguments := get_args(annotation):
        return [block for argument in arguments for block in _blocks_in(argument)]
    return [annotation] if isinstance(annotation, type) and issubclass(annotation, BaseModel) else []


def _follow(model_class: type[BaseModel], location: Sequence[str | int]) -> tuple[Key, list[type[BaseModel]]]:
    """Follow a location through the schema, dropping the names that pydantic gives to a union's members."""
    key: Key = ()
    blocks = [model_class]
    for part in location:
        fields = [keys_of(block)[part] for block in blocks if part in keys_of(block)]
        if fields:
            blocks = [inner for field in fields for inner in _blocks_in(field.annotation)]
        if fields or not _names_a_type(part, blocks):
            key += (part,)
    return key, blocks


def _names_a_type(part: str | int, blocks: list[type[BaseModel]]) -> bool:
    plain = {"int", "float", "str", "bool", *(block.__name__ for block in blocks)}
    return isinstance(part, str) and ("[" in part or part.startswith("constrained-") or part in plain)


def _describe(model_class: type[BaseModel], errors: list[ErrorDetails]) -> Iterator[str]:
    by_key: dict[Key, list[ErrorDetails]] = {}
    for error in errors:
        location = error["loc"]
        unknown = error["type"] in ("extra_forbidden", "invalid_key")
        key = _follow(model_class, location[:-1] if unknown else location)[0]
        by_key.setdefault((*key, str(location[-1])) if unknown else key, []).append(error)
    parents = {key[:length] for key in by_key for length in range(len(key))}
    for key, found in by_key.items():
        mismatches = [error for error in found if _expected(error)]
        # Of a union's members, the one that got furthest is the one that the user meant.
        specific = [error for error in found if not _expected(error)]
        if specific:
            yield _sentence(key, _reason(model_class, key, specific[0]))
        elif key not in parents:
            expected = " or ".join(dict.fromkeys(map(_expected, mismatches)))
            yield _sentence(key, f"expected {expected}, not {_shown(found[0]['input'])}")


def _expected(error: ErrorDetails) -> str:
    """What a value of the wrong type should have been; empty for other errors."""
    if error["type"] in ("literal_error", "enum"):
        return str(error["ctx"]["expected"])
    if error["type"] == "is_instance_of":
        return "a path" if "Path" in error["msg"] else ""
    kind, _, fault = error["type"].partition("_")
    return _EXPECTED.get(kind, "") if fault in ("type", "parsing", "from_float") else ""


def _reason(model_class: type[BaseModel], key: Key, error: ErrorDetails) -> str:
    if error["type"] in ("extra_forbidden", "invalid_key"):
        return _unknown_key(model_class, key)
    if error["type"] == "missing":
        return "this key is required; add it"
    if error["type"] in ("value_error", "assertion_error"):
        return str(error["ctx"]["error"])
    return f"{error['msg'].replace('Input should', 'should')}; it is {_shown(error['input'])}"


def _unknown_key(model_class: type[BaseModel], key: Key) -> str:
    name = str(key[-1])
    known = {field.lower(): field for block in blocks_at(model_class, key[:-1]) for field in keys_of(block)}
    if name.lower() not in known:
        for home in [(), *((field,) for field in model_class.model_fields)]:
            if any(name in block.model_fields for block in blocks_at(model_class, home)):
                place = f"indented under '{home[0]}'" if home else "at the top level, with no indentation"
                return f"unknown key here; it belongs {place}"
    if nearest := get_close_matches(name.lower(), known, n=1):
        return f"unknown key; did you mean '{known[nearest[0]]}'?"
    return f"unknown key; the keys here are {', '.join(known.values())}"


def _shown(value: Any) -> str:
    if value is None:
        return "empty"
    if isinstance(value, dict | list):
        return "a block of keys" if isinstance(value, dict) else "a list" if value else "an empty list"
    return f"'{value[:60]}'" if isinstance(value, str) else str(value).lower()


def _sentence(key: Key, reason: str) -> str:
    name = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in key).removeprefix(".")
    return f"{name}: {reason}" if name else reason
