"""The translated survey as nested groups, and those as an instrument's blocks and items."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from agentsim.model.kinds import ITEM_KINDS
from agentsim.model.piping import pipes_in
from agentsim.model.qualtrics.conditions import Condition, names_in
from agentsim.util.settings import Keys

Node: TypeAlias = "Group | Keys"  # the keys are an item's
_LONGEST_CHAIN = 10  # of values that are made of each other, past which all are kept


@dataclass(eq=False)
class Group:
    """It becomes a block if it has `keys`, has to stay together, or `is_kept`."""

    name: str
    members: list[Node]
    keys: Keys = field(default_factory=dict)
    anchored: list[Node] = field(default_factory=list)
    is_kept: bool = False


def step(name: str, kind: str, **keys: Any) -> Keys:
    """It gets its id when all the questions have theirs."""
    return {"name": name, "kind": kind, **keys}


def shown_if(condition: Condition, name: str, members: list[Node]) -> list[Node]:
    if condition is False or not members:
        return []
    return members if condition is True else [Group(name, members, {"show_if": condition})]


def nodes_in(group: Group) -> Iterator[Node]:
    for member in group.members:
        yield member
        if isinstance(member, Group):
            yield from nodes_in(member)


def without_idle_values(whole: Group) -> set[str]:
    """Drop the values that are set and never used. What comes back are the names that are used."""
    steps = [node for node in nodes_in(whole) if isinstance(node, dict) and node["kind"] in ("set", "count")]
    used: set[str] = set()
    for _ in range(_LONGEST_CHAIN):
        before, used = used, _names_used(whole, used)
        if used == before:
            break
    else:
        used = _names_used(
            whole, {name for one in steps for name in one.get("values") or [one.get("counter", "")]}
        )
    for one in steps:
        if one["kind"] == "set":
            one["values"] = {name: value for name, value in one["values"].items() if name in used}
    _prune(whole, used)
    return used


def _is_idle(node: Node, used: set[str]) -> bool:
    if isinstance(node, Group):
        return all(_is_idle(member, used) for member in node.members)
    if node["kind"] == "set":
        return used.isdisjoint(node["values"])
    if node["kind"] == "show":
        return _is_idle(node["shows"], used)
    return node["kind"] == "break" or (node["kind"] == "count" and node["counter"] not in used)


def _names_used(group: Group, used: set[str]) -> set[str]:
    """The factors and values that the rest refers to, if only the values in `used` are set."""
    found: set[str] = set()
    for member in group.members:
        if _is_idle(member, used):
            continue
        keys = member.keys if isinstance(member, Group) else member
        texts = [keys.get("text"), keys.get("stimulus"), *keys.get("labels", ())]
        texts += [value for name, value in keys.get("values", {}).items() if name in used]
        found |= {pipe.name for pipe in pipes_in(texts) if pipe.source == "factors"}
        found |= names_in(keys.get("show_if", {}))
        if isinstance(member, Group):
            found |= _names_used(member, used)
    return found


def _prune(group: Group, used: set[str]) -> None:
    members: list[Node] = []
    anchored = set(map(id, group.anchored))
    for member in group.members:
        if not _is_idle(member, used):
            members.append(member)
            if isinstance(member, Group):
                _prune(member, used)
        elif "pick" in group.keys and id(member) not in anchored:
            # The others' chance of being picked must stay as it was.
            members.append(step(f"nothing in {group.name}", "break"))
        elif isinstance(member, dict) and member["kind"] == "break":
            members.append(member)
    group.members = members


class Flattened:
    def __init__(self, whole: Group, fresh: Callable[[str], str]) -> None:
        self.blocks: dict[str, Keys] = {}
        self.items: list[Keys] = []
        self._fresh = fresh
        self._names: dict[Group, str] = {}
        self._page_break: Keys | None = None
        for member in whole.members:
            self._add(member, None, False)

    def _add(self, node: Node, parent: str | None, stays_together: bool) -> str:
        """What comes back is the name of what was added, if that is one thing."""
        if not isinstance(node, Group):
            if node["kind"] == "break" and not stays_together:
                self._page_break = node
                return ""
            return self._add_item(node, parent)
        if (only := _as_one_node(node)) is not None:
            return self._add(only, parent, stays_together)
        if not (node.keys or node.is_kept or stays_together):
            for member in node.members:
                self._add(member, parent, False)
            return ""
        name = self._names[node] = self._fresh(node.name)
        keys = self.blocks[name] = ({"parent": parent} if parent else {}) | node.keys
        is_drawn = "shuffle" in keys or "pick" in keys
        added = {id(member): self._add(member, name, is_drawn) for member in node.members}
        if anchored := [added[id(member)] for member in node.anchored if id(member) in added]:
            keys["anchored"] = anchored
        return name

    def _add_item(self, node: Keys, block: str | None) -> str:
        keys = dict(node)
        item = {"id": keys.pop("id", None) or self._fresh(keys.pop("name")), "kind": keys.pop("kind")}
        if "shows" in keys:
            keys["shows"] = self._names[keys["shows"]]
        item |= ({"block": block} if block else {}) | keys
        page_break, self._page_break = self._page_break, None
        if page_break and self.items and _could_share_a_sheet(self.items[-1], item):
            self._add_item(page_break, block)
        self.items.append(item)
        return str(item["id"])


def _as_one_node(group: Group) -> "Node | None":
    """Its only member, where that can stand for it."""
    if len(group.members) > 1 or group.is_kept or not group.keys.keys() <= {"show_if"}:
        return None
    only = group.members[0]
    if not group.keys:
        return only
    if isinstance(only, Group):
        only = _as_one_node(only) or only
    if isinstance(only, Group) or "show_if" in only or only["kind"] == "show":
        return None
    return group.keys | only


def _could_share_a_sheet(one: Keys, other: Keys) -> bool:
    kind = ITEM_KINDS[one["kind"]]
    if kind.is_open or not kind.is_question:
        return False
    return all(one.get(key) == other.get(key) for key in ("kind", "block", "labels", "range", "show_if"))
