"""The part of the methods record that says what an experiment varied, and what its respondents read."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from agentsim.errors import listing
from agentsim.model.blocks import Block, enclosing
from agentsim.model.instrument import Instrument
from agentsim.model.kinds.conjoint import Conjoint
from agentsim.model.kinds.steps import Note
from agentsim.report.facts import Facts
from agentsim.util.text import counted

_MOST_BLOCKS = 60
_DEALT = (
    "Each persona was dealt one level of each factor between respondents, at random from the seed and "
    "balanced over the combinations. It kept them in every repeat and condition."
)
_DRAWN = (
    "Profiles were drawn at random from the seed, each allowed one as likely as any other and none twice in "
    "a task. A persona saw the same ones in every repeat, with the attributes in the order given here."
)


def design_facts(instrument: Instrument, was_fielded: bool) -> Facts:
    """Of imported answers the run knows the design, but not how it was carried out."""
    between, facts = instrument.between(), []
    for name, levels in instrument.factors.items():
        varies = "Between respondents" if name in between else "Within respondents"
        facts.append((f"Factor: {name}", f"{varies}. Levels: {_levels(levels)}."))
    if between and was_fielded:
        facts.append(("Assignment", _DEALT))
    conjoints = {item.outcome: item for item in instrument.items if isinstance(item, Conjoint)}
    facts += [(f"Conjoint: {name}", _conjoint(item)) for name, item in conjoints.items()]
    if conjoints and was_fielded:
        facts.append(("Profiles", _DRAWN))
    blocks = list(_blocks(instrument))
    if len(blocks) > _MOST_BLOCKS:
        blocks[_MOST_BLOCKS:] = [("Other blocks", f"The run file has {len(blocks) - _MOST_BLOCKS:,} more.")]
    return [*facts, *blocks, *_conditional(instrument)]


def stimuli(instrument: Instrument) -> Facts:
    """Each text once, though a block may be repeated at several levels."""
    captions: dict[str, str] = {}
    for name, block in instrument.blocks.items():
        if block.stimulus:
            captions.setdefault(block.stimulus, f"Stimulus of the block {name}")
    for item in instrument.items:
        if isinstance(item, Note):
            captions.setdefault(item.text, f"Note {item.id}")
        elif item.text and "factors." in item.text:
            captions.setdefault(item.text, f"Wording of {item.outcome or item.id}")
    return [(caption, text) for text, caption in captions.items()]


def _levels(levels: Mapping[str, str]) -> str:
    return "; ".join(name if text == name else f"{name} (“{text}”)" for name, text in levels.items())


def _conjoint(item: Conjoint) -> str:
    sentences = [f"{counted(item.tasks, 'choice')} between {item.profiles} profiles."]
    sentences += [f"{name}: {_levels(levels)}." for name, levels in item.attributes.items()]
    for combination in item.forbid:
        parts = (f"{name} {' or '.join(levels)}" for name, levels in combination.items())
        sentences.append(f"Never in one profile: {' with '.join(parts)}.")
    if not item.forbid:
        sentences.append("No combination was ruled out.")
    return " ".join(sentences)


def _blocks(instrument: Instrument) -> Iterator[tuple[str, str]]:
    members: dict[str, dict[str, None]] = {name: {} for name in instrument.blocks}
    repeated: dict[str, dict[str, None]] = {}
    for item in instrument.items:
        around = enclosing(item.block, instrument.blocks)
        for name, member in zip(around, (*around[1:], item.id), strict=False):
            members[name][member] = None
        if item.levels and len(around) > 1:
            repeated.setdefault(around[-2], {}).update(dict.fromkeys(item.levels))
    for name, block in instrument.blocks.items():
        words = _block(block, list(members[name]))
        if name in repeated:
            words += f" It is repeated at each level of {' and '.join(repeated[name])}."
        yield f"Block: {name}", words


def _block(block: Block, members: list[str]) -> str:
    words = f"It holds {listing(members, 12) or 'no question'}"
    if block.shuffle:
        words += ", in a random order"
    if block.pick:
        words += f", of which each respondent is shown {block.pick}"
    if block.show_if:
        words += f". It is shown if {_condition(block.show_if)}"
    return f"{words}."


def _conditional(instrument: Instrument) -> Facts:
    own = [f"{item.id} if {_condition(item.show_if)}" for item in instrument.items if item.show_if]
    return [("Items shown on a condition", f"{listing(own, _MOST_BLOCKS)}.")] if own else []


def _condition(show_if: Mapping[str, Any]) -> str:
    return json.dumps(show_if, ensure_ascii=False)
