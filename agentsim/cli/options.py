"""Options that Typer cannot read by itself."""

import tomllib
from typing import Any

from agentsim.errors import InputError


def options_of(pairs: list[str] | None, *arguments: str) -> dict[str, Any]:
    """`--set KEY=VALUE`: a value is read as TOML, or else as text. A key with dots sets a key of a table.

    `arguments` are the names that the command fills in itself.
    """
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
    for name in arguments:
        if name in options:
            raise InputError(f"{name} cannot be given with --set; see --help for this command's arguments")
    return options


def with_ray_address(arguments: list[str]) -> list[str]:
    """`--ray` alone means `--ray local`. Typer has no option whose value may be left out."""
    following = [*arguments[1:], "-"]
    is_bare = [
        word == "--ray" and (after[:1] == "-" or after.endswith(".toml"))
        for word, after in zip(arguments, following, strict=False)
    ]
    return ["--ray=local" if bare else word for word, bare in zip(arguments, is_bare, strict=True)]
