"""The configs' JSON Schema, which `init` puts beside a config for editors."""

import json
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from faultbench.config.common import Named
from faultbench.config.kinds import KINDS
from faultbench.data.spec import DatasetSpec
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
