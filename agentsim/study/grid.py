"""A study's `[grid]`: a condition for each combination of some settings."""

import math
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any

from agentsim.backends.presets import as_table
from agentsim.errors import InputError
from agentsim.util import limits
from agentsim.util.settings import Keys


def expanded(grid: Mapping[str, Any], conditions: Mapping[str, Keys]) -> dict[str, Keys]:
    """Each of the conditions, or the study itself, at every point of the grid."""
    axes = dict(_axes(grid, ()))
    size = math.prod(map(len, axes.values())) * max(1, len(conditions))
    if size > limits.CONDITIONS:
        raise InputError(
            f"it makes {size:,} conditions, and the limit is {limits.CONDITIONS:,}; list fewer values"
        )
    lasts = [path[-1] for path in axes]
    titles = [path[-1] if lasts.count(path[-1]) == 1 else ".".join(path) for path in axes]
    points: dict[str, Keys] = {}
    for name, own in conditions.items() or [("", {})]:
        for values in product(*axes.values()):
            table = own
            for path, value in sorted(zip(axes, values, strict=True), key=lambda pair: len(pair[0])):
                table = _with(table, path, value)
            parts = [f"{title}={_name(value)}" for title, value in zip(titles, values, strict=True)]
            points[" & ".join(filter(None, [name, *parts]))] = table
    if len(points) < size:
        raise InputError("two of its values have the same name; list each once, or write them as conditions")
    return points


def _axes(table: Mapping[str, Any], path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    for key, value in table.items():
        own = (*path, *key.split("."))
        if isinstance(value, Mapping):
            yield from _axes(value, own)
        elif isinstance(value, list | tuple) and value:
            yield own, list(value)
        else:
            raise InputError(f"{'.'.join(own)} needs a list of values")


def _with(table: Keys, path: tuple[str, ...], value: Any) -> Keys:
    key, *rest = path
    if not rest:
        return {**table, key: value}
    inner = table.get(key) or {}
    if not isinstance(inner, Mapping):
        inner = as_table(inner) if key == "backend" else {"source": "file", "path": inner}
    return {**table, key: _with(dict(inner), tuple(rest), value)}


def _name(value: Any) -> str:
    if isinstance(value, Mapping):
        return str(value.get("model") or value.get("profile") or "+".join(map(str, value.values())) or "none")
    if isinstance(value, bool):
        return str(value).lower()
    text = str(getattr(value, "name", getattr(value, "__name__", value)))
    return Path(text).stem if text.endswith((".toml", ".j2", ".csv")) else text
