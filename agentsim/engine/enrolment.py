"""Entering a study in a run file: extending what is there, and refusing to mix unlike data."""

import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from agentsim.engine.design import Arm, Design
from agentsim.errors import InputError
from agentsim.model.condition import Condition
from agentsim.model.persona import Persona
from agentsim.personas.wikimedia import Fetched
from agentsim.store.reader import Member, open_reader
from agentsim.store.writer import Writer, open_writer
from agentsim.util.tables import cell_text

_LIBRARIES = {"litellm": ["litellm"], "local": ["torch", "transformers"]}


def versions(*libraries: str) -> dict[str, str]:
    names = ("agentsim", *libraries)
    return {"python": platform.python_version()} | {name: version(name) for name in names}


@contextmanager
def kept_responses(conditions: Sequence[Condition], folder: Path, path: Path) -> Iterator[Fetched]:
    """Wikimedia's responses as the run file has them. New ones are kept, even after a failure."""
    literary = [condition for condition in conditions if condition.personas.source == "wikidata"]
    replayed = [folder / c.backend.path.expanduser() for c in literary if c.backend.path]
    fetched = Fetched(is_final=bool(replayed) and len(replayed) == len(literary))
    for run in [*replayed, path] if literary else []:
        if run.is_file():
            with open_reader(run) as store:
                fetched.responses |= store.fetched()
    try:
        yield fetched
    finally:
        if fetched.responses:
            with open_writer(path) as store:
                store.add_fetched(fetched.responses)
                store.commit()


def enrol(design: Design, store: Writer, path: Path) -> None:
    """All or nothing: a refusal leaves the file as it was."""
    was, now = store.shard(), design.study.get("shard")
    if was != now and (was or store.spending().calls):
        raise InputError(
            f"{path} is {f'shard {was}' if was else 'not a shard'}; give each shard a file of "
            "its own, and merge them"
        )
    stored = store.definitions()
    for name in stored.keys() - {arm.condition.name for arm in design.arms}:
        if not store.repeats_read(name):
            store.drop_condition(name)
    for arm in design.arms:
        condition = arm.condition
        if repeats := store.repeats_read(condition.name):
            condition = _extended(Condition(**stored[condition.name]), condition, repeats, path)
        elif condition.name in stored:
            store.drop_members(condition.name, [m.persona.id for m in store.members(condition.name)])
        store.define(condition.name, condition.stored())
        places = {persona.id: place for persona, place in zip(arm.personas, arm.places, strict=False)}
        store.add_members(
            condition.name, _newcomers(arm, store, path), arm.recipe, not condition.writer, places
        )
    backends = [b for arm in design.arms for b in (arm.condition.backend, arm.condition.writer) if b]
    kinds = {backend.kind for backend in backends}
    libraries = [name for kind in sorted(kinds) for name in _LIBRARIES.get(kind, [])]
    store.add_collection(versions(*libraries), design.study)
    store.commit()


def _extended(stored: Condition, new: Condition, repeats: dict[str, int], path: Path) -> Condition:
    """The new condition, still holding whatever has answers and is no longer asked for."""
    answered = tuple(i for i in stored.instruments if i.name in repeats)
    if differences := list(new.differences(stored.model_copy(update={"instruments": answered}))):
        raise _unlike(path, new.name, "; ".join(differences))
    worded = [instrument for instrument in new.instruments if instrument.items[0].text]
    instruments = {instrument.name: instrument for instrument in (*answered, *worded)}
    most = max(new.repeats, *repeats.values())
    return new.model_copy(update={"instruments": tuple(instruments.values()), "repeats": most})


def _newcomers(arm: Arm, store: Writer, path: Path) -> list[Persona]:
    """The personas to enrol. A stored one may change or go only while it has never replied."""
    name = arm.condition.name
    wanted = {persona.id: persona for persona in arm.personas}
    leaving = []
    for member in store.members(name):
        persona = wanted.get(member.persona.id)
        change = _change(member, persona) if persona else None
        if persona and not change:
            del wanted[persona.id]
        elif not store.has_replied(name, member.persona.id):
            leaving.append(member.persona.id)
        elif change:
            raise _unlike(path, name, f"the {change} of persona {member.persona.id!r} differs")
    store.drop_members(name, leaving)
    return list(wanted.values())


def _change(member: Member, persona: Persona) -> str | None:
    was, now = member.persona.attributes, persona.attributes
    if was != now:
        # As text, since one more row can turn a column of numbers into one of words.
        for name in was | now:
            if cell_text(was.get(name)) != cell_text(now.get(name)):
                return name
    return "profile" if member.given != persona.profile else None


def _unlike(path: Path, condition: str, difference: str) -> InputError:
    return InputError(
        f"{path} holds answers that this study must not be mixed with: in condition {condition!r}, "
        f"{difference}. Undo that, make it a new condition, or name a new run file"
    )
