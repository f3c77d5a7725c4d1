"""Randomisers: those that show one of several things become factors."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from agentsim.model.logic import comparable
from agentsim.model.qualtrics.conditions import Required, are_exclusive
from agentsim.model.qualtrics.ledger import Ledger, Scope
from agentsim.model.qualtrics.orders import Order
from agentsim.model.qualtrics.survey import Unsupported, number_in
from agentsim.model.qualtrics.tree import Group, Node, shown_if
from agentsim.util import limits

_PLAIN_VALUE = re.compile(r"[^\s<>&{}$]+( [^\s<>&{}$]+)*")
_LONGEST_LEVEL = 40


@dataclass(frozen=True)
class Arm:
    """One of the things that a randomiser draws from. `make` translates it for those who come to it."""

    name: str
    make: Callable[[Scope], list[Node]]
    identity: str = ""  # equal for arms with the same content
    values: Mapping[str, str] = field(default_factory=dict)  # the embedded data that it surely sets
    order_column: str = ""  # in a file of responses


class Randomisers:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # For each set of arms, its factors: the name, the level of each arm, and who has met it.
        self._met: dict[frozenset[str], list[tuple[str, dict[str, str], list[Required]]]] = {}

    def drawn(self, name: str, arms: Mapping[str, Arm], order: Order, scope: Scope) -> list[Node]:
        """`arms` in the `order` of their ids."""
        if not order.movable:
            return [node for own in order.ids for node in arms[own].make(scope)]
        scope = scope.deeper()
        movable, subset = set(order.movable), set(order.subset)
        is_whole = subset == movable and order.pick > 1
        inner = replace(scope, is_shuffled=True, is_certain=scope.is_certain and not is_whole)
        group = Group(name, [], {"shuffle": True})
        for own in order.ids:
            if own not in subset or is_whole:
                member = Group(arms[own].name, arms[own].make(inner))
            elif own == order.subset[0]:
                drawn_from = [arms[one] for one in order.subset]
                member = self._subset(name, drawn_from, order, inner if movable - subset else scope)
            else:
                continue
            group.members.append(member)
            if own not in movable:
                group.anchored.append(member)
        if is_whole:
            group.keys["pick"] = order.pick
        return [group] if is_whole or movable - subset else group.members

    def _subset(self, name: str, arms: list[Arm], order: Order, scope: Scope) -> Group:
        if order.pick == 1:
            return Group(name, self.one_of(name, arms, scope))
        self._ledger.adapt(name, "the random subset stays together among the others that are shuffled")
        inner = replace(scope, is_certain=False)
        members: list[Node] = [Group(arm.name, arm.make(inner)) for arm in arms]
        return Group(f"some of {name}", members, {"shuffle": True, "pick": order.pick})

    def one_of(self, name: str, arms: Sequence[Arm], scope: Scope) -> list[Node]:
        if len(arms) > limits.LEVELS:
            raise Unsupported(f"draws from over {limits.LEVELS:,} arms")
        factor, levels = self._known(arms, scope) or self._new(name, arms, scope)
        nodes: list[Node] = []
        for arm, level in zip(arms, levels, strict=True):
            if arm.order_column:
                exported = self._ledger.exported_levels[factor][level]
                exported["order"] = (*exported.get("order", ()), arm.order_column)
            condition = {factor: [level]}
            members = arm.make(scope.given(condition, self._ledger.factors))
            nodes += shown_if(condition, f"{factor} is {level}", members)
        return nodes

    def _known(self, arms: Sequence[Arm], scope: Scope) -> tuple[str, list[str]] | None:
        """The same draw in two branches, of which nobody takes both, is one factor."""
        for factor, levels, scopes in self._met.get(frozenset(arm.identity for arm in arms), []):
            if len(levels) == len(arms) and all(are_exclusive(scope.required, own) for own in scopes):
                scopes.append(scope.required)
                return factor, [levels[arm.identity] for arm in arms]
        return None

    def _new(self, name: str, arms: Sequence[Arm], scope: Scope) -> tuple[str, list[str]]:
        ledger, fields = self._ledger, self._ledger.fields
        name, levels = _named(name, arms)
        times = Counter(own for arm in arms for own in arm.values)
        # The fields that nothing else sets, and that nothing has used while they were still empty.
        only_here = [own for own in times if times[own] == fields.times_set[own] and own not in fields.names]
        if scope.is_shuffled:
            only_here = []
        is_the_field = scope.is_certain and name in only_here and levels == _values(name, arms)
        factor = ledger.fresh_factor(f"{name}_arm" if name in fields.times_set and not is_the_field else name)
        if is_the_field:
            fields.names[name] = factor
        for own in only_here:
            if all(map(_is_plain, filter(None, _values(own, arms)))):
                fields.by_level[own] = factor, dict(zip(levels, _values(own, arms), strict=True)), scope

        ledger.factors[factor] = levels
        ledger.exported_levels[factor] = {level: {} for level in levels}
        given = Counter(pair for arm in arms for pair in arm.values.items())
        for arm, level in zip(arms, levels, strict=True):
            own_pairs = [pair for pair in arm.values.items() if given[pair] >= fields.times_given[pair]]
            if told := {own: value for own, value in own_pairs if _is_plain(value)}:
                ledger.exported_levels[factor][level]["fields"] = told
        identities = [arm.identity for arm in arms]
        if all(identities) and len(set(identities)) == len(arms):
            met = factor, dict(zip(identities, levels, strict=True)), [scope.required]
            self._met.setdefault(frozenset(identities), []).append(met)
        return factor, levels


def _named(name: str, arms: Sequence[Arm]) -> tuple[str, list[str]]:
    """A factor and its levels are named by the embedded data that tells the arms apart, if any does."""
    common = [own for own in arms[0].values if all(map(_is_plain, _values(own, arms)))]
    varying = [own for own in common if len(set(_values(own, arms))) > 1]
    # Words make better levels than numbers do.
    for own in sorted(varying, key=lambda own: number_in(arms[0].values[own]) is not None):
        if _are_distinct(_values(own, arms)):
            return own, _values(own, arms)
    if varying:
        fields = varying[:3]
        return "_".join(fields), _numbered([", ".join(arm.values[own] for own in fields) for arm in arms])
    names = [_short(arm.name) for arm in arms]
    return _common_words(names) or name, _numbered(names)


def _values(name: str, arms: Sequence[Arm]) -> list[str]:
    return [arm.values.get(name, "") for arm in arms]


def _is_plain(value: str) -> bool:
    return len(value) <= _LONGEST_LEVEL and _PLAIN_VALUE.fullmatch(value) is not None


def _are_distinct(levels: list[str]) -> bool:
    return len(set(map(comparable, levels))) == len(levels)


def _short(name: str) -> str:
    return " ".join(re.sub("[{}]", "", name).split())[:_LONGEST_LEVEL].strip() or "arm"


def _numbered(names: list[str]) -> list[str]:
    if _are_distinct(names):
        return names
    return [f"{name} ({number})" for number, name in enumerate(names, 1)]


def _common_words(names: list[str]) -> str:
    """ "Green" for OPTIN_Green and OPTOUT_Green."""
    first, *others = (re.findall(r"[^\W\d_]{3,}", name) for name in names)
    common = [word for word in first if word.lower() != "block" and all(word in own for own in others)]
    is_only_their_order = all(own != first and sorted(own) == sorted(first) for own in others)
    return "order" if is_only_their_order else "_".join(common)
