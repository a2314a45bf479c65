"""faultbench schema"""

import typer


def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from faultbench.config.schema import schema_text

    typer.echo(schema_text(), nl=False)
