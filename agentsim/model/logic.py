"""The rules of `show_if`: as they are written, and as tests."""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Protocol, TypeAlias

from pydantic import AfterValidator

from agentsim.errors import InputError, unknown

_ORDERINGS = {"above": operator.gt, "below": operator.lt, "at_least": operator.ge, "at_most": operator.le}
_OPERATORS = ("is", *_ORDERINGS, "contains", "count", "answered", "shown")
_DEEPEST = 20


def _tidied(rule: Any, depth: int = 0) -> dict[str, Any]:
    """With every list as a tuple, so that a rule equals its stored self."""
    if not isinstance(rule, Mapping):
        raise InputError(f'a rule is a table such as {{pet = "Yes"}}, not {rule!r:.40}')
    if depth > _DEEPEST:
        raise InputError(f"the rule is nested over {_DEEPEST} deep; simplify it")
    tidied: dict[str, Any] = {}
    for name, wanted in rule.items():
        if name == "not":
            tidied[name] = _tidied(wanted, depth + 1)
        elif name in ("any", "all"):
            tidied[name] = tuple(_tidied(one, depth + 1) for one in _several(wanted))
        elif isinstance(wanted, Mapping):
            tidied[name] = {key: _operand(key, value) for key, value in wanted.items()}
        else:
            tidied[name] = _operand("is", wanted)
    return tidied


def _several(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple | range) else (value,)


def _operand(name: str, value: Any) -> Any:
    if name not in _OPERATORS:
        raise unknown("test", name, _OPERATORS)
    if name == "is":
        if not all(type(one) in (int, float, str) for one in _several(value)):
            raise InputError(f"{value!r:.40} is no label, code or level; give one, or a list of them")
        return _several(value)
    if name == "count":
        if not all(type(one) is int for one in _several(value)):
            raise InputError(f"count takes a whole number or a list of them, not {value!r:.40}")
        return _several(value)
    if name in _ORDERINGS and type(value) not in (int, float):
        raise InputError(f"{name} takes a number, not {value!r:.40}")
    if name in ("answered", "shown") and not isinstance(value, bool):
        raise InputError(f"{name} takes true or false, not {value!r:.40}")
    return str(value) if name == "contains" else value


ShowIf = Annotated[dict[str, Any], AfterValidator(_tidied)]


class Subject(NamedTuple):
    """What a rule or a pipe names. An answer has its item's `place`, and may be one `column` of it."""

    source: str
    name: str
    place: int = -1
    column: int | None = None


class Fact(NamedTuple):
    """What a subject comes to: no value, one, or each ticked option's."""

    values: tuple[float | str, ...] = ()
    was_shown: bool = True
    is_declined: bool = False


Facts: TypeAlias = Callable[[Subject], Fact]


class Names(Protocol):
    def subject(self, name: str) -> Subject: ...

    def value_of(self, subject: Subject, written: float | str) -> float | str:
        """What is stored for a label or a level."""


@dataclass(frozen=True)
class Comparison:
    subject: Subject
    operator: str
    operand: Any

    def holds(self, facts: Facts) -> bool:
        fact = facts(self.subject)
        if self.operator == "shown":
            return bool(fact.was_shown == self.operand)
        if self.operator == "answered":
            return bool((bool(fact.values) and not fact.is_declined) == self.operand)
        if self.operator == "count":
            return len(fact.values) in self.operand
        values = [comparable(value) for value in fact.values]
        if self.operator == "is":
            return any(comparable(wanted) in values for wanted in self.operand)
        if self.operator == "contains":
            return any(self.operand.casefold() in str(value).casefold() for value in fact.values)
        numbers = [value for value in values if isinstance(value, float) and not fact.is_declined]
        return any(_ORDERINGS[self.operator](number, self.operand) for number in numbers)


@dataclass(frozen=True)
class Group:
    joint: str  # all, any or not
    tests: tuple["Group | Comparison", ...]

    def holds(self, facts: Facts) -> bool:
        outcomes = (test.holds(facts) for test in self.tests)
        if self.joint == "not":
            return not all(outcomes)
        return any(outcomes) if self.joint == "any" else all(outcomes)

    def subjects(self) -> Iterator[Subject]:
        for test in self.tests:
            yield from test.subjects() if isinstance(test, Group) else [test.subject]


def test_of(rule: Mapping[str, Any], names: Names) -> Group:
    tests: list[Group | Comparison] = []
    for name, wanted in rule.items():
        if name == "not" and isinstance(wanted, Mapping):
            tests.append(Group("not", (test_of(wanted, names),)))
        elif name in ("any", "all") and all(isinstance(one, Mapping) for one in wanted):
            tests.append(Group(name, tuple(test_of(one, names) for one in wanted)))
        else:
            subject = names.subject(name)
            for key, operand in (wanted if isinstance(wanted, Mapping) else {"is": wanted}).items():
                if key == "is":
                    operand = tuple(names.value_of(subject, one) for one in operand)
                tests.append(Comparison(subject, key, operand))
    return Group("all", tuple(tests))


def comparable(value: float | str) -> float | str:
    """Equal for values that a rule cannot tell apart."""
    try:
        return float(value)
    except ValueError:
        return str(value).strip().casefold()
