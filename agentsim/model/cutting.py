"""Cutting an instrument down to some of its items."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from agentsim.errors import InputError, check_known
from agentsim.model.blocks import enclosing
from agentsim.model.kinds.steps import End, Show

if TYPE_CHECKING:
    from agentsim.model.instrument import Instrument


def places_kept(instrument: "Instrument", names: Sequence[str] | None, without: Sequence[str]) -> list[int]:
    kept = set(range(len(instrument.items)))
    if names is not None:
        if not names:
            raise InputError("only is empty; name some items or scales")
        steps = {place for place, item in enumerate(instrument.items) if not item.is_question}
        kept = steps | _places_of(instrument, names, "only")
    kept -= _places_of(instrument, without, "without")
    if not any(instrument.items[place].is_question for place in kept):
        raise InputError("no question is left; name more in only, or fewer in without")
    return sorted(kept - _idle_steps(instrument, kept))


def _places_of(instrument: "Instrument", names: Sequence[str], key: str) -> set[int]:
    named = instrument.key()
    for place, item in enumerate(instrument.items):
        for name in {item.id, item.outcome or item.id, *instrument.flow.around[place]}:
            named.setdefault(name, []).append(place)
    names = [names] if isinstance(names, str) else list(names)
    check_known(f"item or scale in {key}", names, named)
    return {place for name in names for place in named[name]}


def _idle_steps(instrument: "Instrument", kept: set[int]) -> set[int]:
    """The ends that rest on a question that is cut, and the other places of a block that is."""
    flow, idle = instrument.flow, set()
    blocks = {name for place in kept for name in flow.around[place]}
    for place, item in enumerate(instrument.items):
        if (isinstance(item, Show) and item.shows not in blocks) or (
            isinstance(item, End) and not flow.places_tested(place) <= kept
        ):
            idle.add(place)
    return idle


def cut_to(instrument: "Instrument", places: Sequence[int]) -> "Instrument":
    """With just the items at these places. Norms and centring hold for whole scales only."""
    cut = instrument.with_items([instrument.items[place] for place in places])
    whole, left = instrument.key(), cut.key()
    intact = {name for name, own in left.items() if len(own) == len(whole[name])}
    norms = [
        norm.unchecked(sums={name: own for name, own in norm.sums.items() if name in intact})
        for norm in instrument.norms
    ]
    blocks = {name for item in cut.items for name in enclosing(item.block, instrument.blocks)}
    between = instrument.between().keys() | {name for item in cut.items for name in item.levels or ()}
    return cut.unchecked(
        scales=tuple(scale for scale in instrument.scales if left[scale.name]),
        norms=tuple(norm for norm in norms if norm.sums),
        centre=instrument.centre and intact == whole.keys(),
        blocks={name: block for name, block in instrument.blocks.items() if name in blocks},
        factors={name: levels for name, levels in instrument.factors.items() if name in between},
        cut_from=instrument.cut_from or tuple(item.id for item in instrument.items),
    )
