"""What must hold between the parts of a new instrument. One that a run has stored is never checked again."""

import unicodedata
from typing import TYPE_CHECKING

from agentsim.errors import InputError, check_known
from agentsim.model.flow import Flow
from agentsim.model.item import Item
from agentsim.model.options import is_evenly_spaced, no_repeats
from agentsim.util.settings import within
from agentsim.util.tables import column_name

if TYPE_CHECKING:
    from agentsim.model.instrument import Instrument


def check_instrument(instrument: "Instrument") -> None:
    _check_names(instrument)
    for item in instrument.items:
        _check_options(instrument, item)
    check_logic(instrument)
    _check_scales(instrument)


def check_logic(instrument: "Instrument") -> Flow:
    """Making the flow resolves every name."""
    return instrument.flow


def _check_names(instrument: "Instrument") -> None:
    columns = [column.id for item in instrument.items for column in item.columns()]
    no_repeats("item id", columns)
    no_repeats("item id", (item.id for item in instrument.items))
    no_repeats("scale", (scale.name for scale in instrument.scales))
    if not columns:
        raise InputError("there is no question among the items; add one")
    if shared := set(map(column_name, columns)) & set(map(column_name, instrument.between())):
        raise InputError(f"{min(shared)!r} names both a factor and an item; rename one")


def _check_options(instrument: "Instrument", item: Item) -> None:
    labels = instrument.written_labels(item)
    codes = instrument.given_codes(item) or labels
    if item.has_options and not labels:
        raise InputError(f"item {item.id!r} has no options; add labels, to it or to the instrument")
    if len(labels) != len(codes):
        raise InputError(
            f"item {item.id!r} has {len(codes)} codes and the instrument {len(labels)} labels; "
            "give the item labels of its own"
        )
    if item.has_options and len(instrument.labels_of(item)) < 2:
        raise InputError(f"item {item.id!r} has fewer than two options that are not missing; add labels")
    with within(f"item {item.id!r}"):
        no_repeats("code", instrument.offered(item).codes)
        check_known("label in anchored", item.anchored, labels)
    if item.reverse and codes and not is_evenly_spaced(instrument.codes_of(item)):
        raise InputError(f"item {item.id!r} is reversed, so its codes must be evenly spaced; renumber them")


def _check_scales(instrument: "Instrument") -> None:
    key = instrument.key()
    for name, places in key.items():
        if not places:
            raise InputError(f"the scale {name!r} has no items; give it some, or remove it")
        if len({frozenset(instrument.codes_of(instrument.items[place])) for place in places}) > 1:
            raise InputError(f"the items of {name!r} differ in their number of options, or in their codes")
    spellings = {_spelling(name): name for name in key}
    for name in key:
        if (twin := spellings[_spelling(name)]) != name:
            raise InputError(f"{name!r} and {twin!r} would be two scales; spell them alike")
    check_known("scale in norms", (name for norm in instrument.norms for name in norm.sums), key)


def _spelling(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip(" .").casefold()
