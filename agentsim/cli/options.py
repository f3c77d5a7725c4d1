"""Options given as `--set KEY=VALUE`."""

import tomllib
from typing import Any

from agentsim.errors import InputError


def options_of(pairs: list[str] | None) -> dict[str, Any]:
    """A value is read as TOML, or else as text. A key with dots sets a key of a table."""
    options: dict[str, Any] = {}
    for pair in pairs or []:
        key, equals, text = pair.partition("=")
        *tables, name = key.strip().split(".")
        table = options
        for step in tables:
            table = table.setdefault(step, {}) if isinstance(table, dict) else table
        if not equals or not isinstance(table, dict):
            raise InputError(f"--set {pair} is not understood; write each key once, as KEY=VALUE")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        table[name] = value
    return options
