"""From what a user gives as a backend (a preset's name, a table or a function) to its settings."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from agentsim.backends.function import ChatFunction, FunctionSettings
from agentsim.backends.kinds import BACKEND_KINDS
from agentsim.backends.settings import BackendSettings
from agentsim.errors import InputError
from agentsim.util.files import PathLike, built_in, data_folder, locate
from agentsim.util.settings import Keys, read_toml

BackendLike: TypeAlias = PathLike | Mapping[str, Any] | ChatFunction


def built_in_presets() -> dict[str, Path]:
    return built_in(data_folder("backends"), ".toml")


def as_table(given: object) -> Keys:
    if isinstance(given, str | os.PathLike):
        return {"profile": os.fspath(given)}
    if callable(given):
        given = {"function": given}
    if not isinstance(given, Mapping):
        raise InputError("give a preset's name, a table of settings or a function")
    return {"kind": "function", **given} if "function" in given else dict(given)


def backend_table(given: object, folder: Path) -> Keys:
    """A backend's keys, with those of the preset that its key `profile` names filled in."""
    table = as_table(given)
    if "profile" in table:
        name = str(table.pop("profile"))
        if "/" in name and not name.endswith(".toml"):
            raise InputError(f'{name!r} is no preset; to name a model, write {{model = "{name}"}}')
        preset = read_toml(locate("backend", name, built_in_presets(), folder))
        table = preset.get("backend", preset) | table
    return {"kind": "litellm"} | table


def settings_of(table: Keys) -> BackendSettings:
    """A kind is a subclass of `BackendSettings` or, for one with no settings, just a function."""
    kind = BACKEND_KINDS[table["kind"]]
    if isinstance(kind, type) and issubclass(kind, BackendSettings):
        return kind(**table)
    if not callable(kind) or isinstance(kind, type):
        raise InputError(
            f"the kind {table['kind']!r} is no BackendSettings class or function; mend its package"
        )
    return FunctionSettings(**{"model": table["kind"], "function": kind} | table)
