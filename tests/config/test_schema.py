import json

from typer.testing import CliRunner

from faultbench.cli import app
from faultbench.config.kinds import KINDS


def test_the_schema_has_every_kind_and_the_short_forms():
    schema = json.loads(CliRunner().invoke(app, ["schema"]).stdout)
    assert schema["properties"]["kind"]["enum"] == list(KINDS)
    block, short = schema["$defs"]["Optimizer"]["anyOf"]
    assert ("ga" in short["enum"], block["additionalProperties"]) == (True, False)
    many, one = schema["$defs"]["DatasetSpec"]["anyOf"][0]["properties"]["ignore"]["anyOf"]
    assert (many["type"], "number" in one["type"]) == ("array", True)
    assert "β" in schema["$defs"]["Weights"]["properties"]
