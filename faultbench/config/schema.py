"""What `init` puts beside a config: the JSON Schema for editors, and a shipped example's files."""

import json
import re
from difflib import get_close_matches
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from faultbench.config.common import Named
from faultbench.config.kinds import KINDS
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError
from faultbench.section import as_list

_SCHEMA_NAME = "faultbench.schema.json"
SCHEMA_LINE = f"# yaml-language-server: $schema={_SCHEMA_NAME}\n"


class _WithShortForms(GenerateJsonSchema):
    """Pydantic describes values as they are after its validators; this describes what may be typed."""

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        described = super().function_before_schema(schema)
        if schema["function"]["function"] is as_list:
            return {"anyOf": [described, described.get("items", {})]}
        return described

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        described = super().model_schema(schema)
        keys = described["properties"]
        if "beta" in keys:
            keys["β"] = keys["beta"]
        if issubclass(schema["cls"], Named):
            return {"anyOf": [described, keys["name"]]}
        if issubclass(schema["cls"], DatasetSpec):
            return {"anyOf": [described, keys["path"]]}
        return described


def schema_text() -> str:
    return json.dumps(config_schema(), indent=2) + "\n"


def config_schema() -> dict[str, Any]:
    classes = {name: resolve_name(kind.config) for name, kind in KINDS.items()}
    references, definitions = models_json_schema(
        [(model, "validation") for model in classes.values()], schema_generator=_WithShortForms
    )
    branches = []
    for kind, model in classes.items():
        is_this_kind = {
            "properties": {"kind": {"const": kind}},
            "required": [] if kind == "detection" else ["kind"],
        }
        branches.append({"if": is_this_kind, "then": references[model, "validation"]})
    return {
        "$schema": _WithShortForms.schema_dialect,
        "title": "faultbench config",
        "type": "object",
        "properties": {"kind": {"enum": list(classes), "default": "detection"}},
        "allOf": branches,
        **definitions,
    }


def schema_beside(config: Path) -> dict[Path, bytes]:
    path = config.parent / _SCHEMA_NAME
    return {} if path.exists() else {path: schema_text().encode()}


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
