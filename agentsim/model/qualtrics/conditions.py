"""Building the conditions of `show_if`, as short as they can be. `True` and `False` are settled ones."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

Condition: TypeAlias = dict[str, Any] | bool
Required: TypeAlias = Mapping[str, frozenset[str]]  # the levels that each of some factors must be among


def negated(condition: Condition) -> Condition:
    if isinstance(condition, bool):
        return not condition
    return dict(condition["not"]) if list(condition) == ["not"] else {"not": condition}


def all_of(conditions: Iterable[Condition]) -> Condition:
    joined: dict[str, Any] = {}
    for condition in conditions:
        if condition is False:
            return False
        for name, wanted in ({} if condition is True else condition).items():
            if name == "all":
                joined["all"] = [*joined.get("all", []), *wanted]
            elif joined.setdefault(name, wanted) != wanted:
                joined["all"] = [*joined.get("all", []), {name: wanted}]
    return joined or True


def any_of(conditions: Iterable[Condition]) -> Condition:
    tests: list[dict[str, Any]] = []
    for condition in conditions:
        if condition is True:
            return True
        if condition is False:
            continue
        name = _one_list(condition)
        if name and tests and _one_list(tests[-1]) == name:
            tests[-1] = {name: [*tests[-1][name], *condition[name]]}
        else:
            tests.append(condition)
    if len(tests) > 1:
        return {"any": tests}
    return tests[0] if tests else False


def _one_list(condition: dict[str, Any]) -> str | None:
    """The name, where a condition says no more than that it is among some values."""
    name, *others = condition
    return name if not others and name != "all" and isinstance(condition[name], list) else None


def levels_required(condition: Condition, factors: Collection[str]) -> Required:
    if isinstance(condition, bool):
        return {}
    return {name: frozenset(levels) for name, levels in condition.items() if name in factors}


def are_exclusive(one: Required, other: Required) -> bool:
    return any(one[name].isdisjoint(other[name]) for name in one.keys() & other.keys())


def names_in(condition: Mapping[str, Any]) -> set[str]:
    names = set()
    for name, wanted in condition.items():
        if name in ("any", "all", "not"):
            names |= {own for one in ([wanted] if name == "not" else wanted) for own in names_in(one)}
        else:
            names.add(name)
    return names
