"""What an experiment varies, and dealing its levels to personas."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeAlias

from pydantic import AfterValidator, BeforeValidator

from agentsim.errors import InputError
from agentsim.model.options import Line, no_repeats
from agentsim.util import limits
from agentsim.util.seeds import uniforms
from agentsim.util.tables import column_name

Levels: TypeAlias = dict[str, str]  # by factor


def _by_short_name(levels: Any) -> Any:
    if not isinstance(levels, list | tuple | range):
        return levels
    no_repeats("level", map(str, levels))
    return {str(level): level for level in levels}


def _check_levels(levels: dict[str, str]) -> dict[str, str]:
    if not 2 <= len(levels) <= limits.LEVELS:
        raise InputError(f"give 2 to {limits.LEVELS} levels, not {len(levels)}")
    if "" in levels:
        raise InputError('a level with no text needs a short name, as in {control = "", told = "..."}')
    return levels


def _check_names(factors: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    no_repeats("factor", map(column_name, factors))
    for name in factors:
        if not re.fullmatch(r"[\w.#-]+", name):
            raise InputError(f"the factor {name!r} could not be piped; use letters, digits and _ in its name")
        if column_name(name) in ("age", "sex"):
            raise InputError(f"{name!r} is the persona's own; name the factor otherwise, as in their_{name}")
    return factors


Factor = Annotated[dict[Line, str], BeforeValidator(_by_short_name), AfterValidator(_check_levels)]
Factors = Annotated[dict[str, Factor], AfterValidator(_check_names)]


def dealt(
    factors: Mapping[str, Sequence[str]], personas: Sequence[str], seed: int, kept: Mapping[str, Levels]
) -> dict[str, Levels]:
    """Each persona's levels, balanced over the cells after every persona. Those in `kept` stay.

    More personas at the end change nothing for the earlier ones, so shards agree without seeing each other.
    """
    fresh = _in_turn(factors, personas, seed, {})
    if all(kept.get(persona, {}).items() <= levels.items() for persona, levels in fresh.items()):
        return fresh
    return _in_turn(factors, sorted(personas, key=lambda persona: persona not in kept), seed, kept)


def _in_turn(
    factors: Mapping[str, Sequence[str]], personas: Sequence[str], seed: int, kept: Mapping[str, Levels]
) -> dict[str, Levels]:
    """A factor's level is the rarest among those who share the earlier factors' levels, and then overall."""
    in_cell: Counter[tuple[int, str]] = Counter()
    overall: Counter[tuple[str, str]] = Counter()
    cells: dict[tuple[int, str], int] = {}  # numbered, since a cell of many factors has a long name
    found = {}
    for persona in personas:
        own, cell = dict(kept.get(persona, {})), 0
        for (name, levels), chance in zip(
            factors.items(), uniforms(len(factors), "factors", seed, persona).tolist(), strict=True
        ):
            if name not in own:
                counts = [(in_cell[cell, level], overall[name, level]) for level in levels]
                least = min(counts)
                rarest = [level for level, count in zip(levels, counts, strict=True) if count == least]
                own[name] = rarest[int(chance * len(rarest))]
            in_cell[cell, own[name]] += 1
            overall[name, own[name]] += 1
            cell = cells.setdefault((cell, own[name]), len(cells) + 1)
        found[persona] = own
    return found
