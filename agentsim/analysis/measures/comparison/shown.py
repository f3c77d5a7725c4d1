"""The items whose answers twins were given, and which therefore predict nothing."""

import re
from collections.abc import Collection, Sequence

from agentsim.errors import listing, unknown
from agentsim.model.instrument import Instrument
from agentsim.model.twin import Showing, items_named, kinds_of_showing, wording_mark
from agentsim.results.responses import Responses
from agentsim.util.tables import column_name
from agentsim.util.text import counted

# Ids that only count, such as i1 or Q12_3, are the same in unrelated questionnaires.
COUNTING_ID = re.compile(r"(?i)(i|q|qid|v|x|item|var|question)?[\W_]?\d[\d._]*[a-z]?")


def shown_items(part: Responses, named: Sequence[str] = (), people: Responses | None = None) -> set[str]:
    """The ids of the items of `part` that any of its profiles shows.

    Twins that agentsim made carry a record of them. For others, `named` lists items or scales. With `people`,
    an item also counts if it is shown as they were asked it, whatever its name and wording in `part`.
    """
    instruments = [part.instrument, *([people.instrument] if people else [])]
    shown: set[str] = set()
    for name in named:
        if not (ids := [one for instrument in instruments for one in items_named(instrument, name)]):
            known = [*part.instrument.key(), *(item.id for item in part.instrument.items)]
            raise unknown("item or scale in shown", name, known)
        shown.update(ids)
    for showing in kinds_of_showing(part.personas):
        for instrument in instruments:
            shown |= _shown_in(instrument, showing)
    return shown & {item.id for item in part.instrument.items}


def shown_remark(part: Responses, shown: Collection[str]) -> list[str]:
    """A sentence for the findings, if any item is left out."""
    names = [item.id for item in part.instrument.items if item.id in shown]
    if not names:
        return []
    return [
        f"The profiles show the people's own answers to {counted(len(names), 'item')} ({listing(names)}). "
        "Repeating those is no prediction, so they are left out."
    ]


def _shown_in(instrument: Instrument, showing: Showing) -> set[str]:
    """An item is shown if its words are, if an attribute has its name, or if its id is and means the same."""
    wordings = {answer.wording for answer in showing.answers.values()}
    shown = {
        item.id
        for item in instrument.items
        if wording_mark(item) in wordings or column_name(item.id) in showing.attributes
    }
    namesakes = [(item, showing.answers[item.id]) for item in instrument.items if item.id in showing.answers]
    # Ids such as i1 also occur in unrelated questionnaires, so more than the id must agree.
    is_related = instrument.name == showing.instrument or any(
        wording_mark(item) == answer.wording
        or (item.scale and item.scale == answer.scale)
        or not COUNTING_ID.fullmatch(item.id)
        for item, answer in namesakes
    )
    return shown | {item.id for item, _ in namesakes if is_related}
