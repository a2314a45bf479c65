"""How large a table may be. Streaming for `monitor` is bound only by the line and column limits."""

from faultbench.errors import InputError

LIMITS = {
    "bytes": 2_000_000_000,  # after decompression
    "cells": 100_000_000,
    "rows": 10_000_000,
    "columns": 50_000,
    "characters in one line": 20_000_000,
}


def require_within(unit: str, count: int, source: str) -> None:
    if count > LIMITS[unit]:
        raise InputError(
            f"{source} holds more than {LIMITS[unit]:,} {unit}, the most that faultbench reads. "
            "Export a shorter period or fewer columns, with one row a line."
        )
