"""Qualtrics' randomisation of questions, rows and options."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from agentsim.model.qualtrics.survey import Part, Unsupported

_SLOT = "{~Randomized~}"


@dataclass(frozen=True)
class Order:
    """All of `ids` but the `movable` keep their place. Of `subset`, each respondent sees `pick`."""

    ids: list[str]
    movable: list[str] = field(default_factory=list)
    subset: list[str] = field(default_factory=list)
    pick: int = 0
    is_flipped: bool = False


def order_of(ids: Sequence[str], kind: str, settings: Part) -> Order:
    ids, advanced = list(ids), settings["Advanced"]
    if kind in ("", "None", "false"):
        return Order(ids)
    if kind in ("All", "true", "RandomWithXPerPage"):
        return _tidied(ids, ids, [], 0)
    if kind == "ScaleReversal":
        return Order(ids, is_flipped=True)
    if kind.lower() in ("subset", "randomwithonlyx"):
        counts = [settings["TotalRandSubset"].count, advanced["TotalRandSubset"].count]
        pick = next(filter(None, counts[::-1] if kind == "RandomWithOnlyX" else counts), 0)
        if not pick:
            raise Unsupported("shows a random subset of unknown size")
        return _tidied(ids, ids, ids, pick)
    if kind != "Advanced":
        raise Unsupported(f"has the randomisation {kind:.40}")
    return _advanced(ids, advanced)


def _advanced(ids: list[str], advanced: Part) -> Order:
    known = set(ids) - set(advanced["Undisplayed"].texts)
    mixed, subset, flipped = (
        [own for own in advanced[key].texts if own in known]
        for key in ("RandomizeAll", "RandomSubSet", "ScaleReversal")
    )
    if flipped and (mixed or subset):
        raise Unsupported("both shuffles and reverses its options")
    movable = list(dict.fromkeys([*mixed, *subset, *flipped]))
    waiting, fixed = iter(movable), known - set(movable)
    listed = [
        next(waiting, "") if own == _SLOT else own
        for own in advanced["FixedOrder"].texts
        if own == _SLOT or own in fixed
    ]
    # What was added after the randomisation was set up comes last.
    order = [own for own in dict.fromkeys([*listed, *waiting, *ids]) if own in known]
    if flipped:
        return Order(order, movable, is_flipped=True)
    return _tidied(order, movable, subset, advanced["TotalRandSubset"].count)


def _tidied(ids: list[str], movable: list[str], subset: list[str], pick: int) -> Order:
    if not 0 < pick < len(subset):
        subset, pick = [], 0
    return Order(ids, movable if len(movable) > 1 else [], subset, pick)
