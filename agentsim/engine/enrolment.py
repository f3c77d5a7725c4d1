"""Entering a study in a run file: extending what is there, and refusing to mix unlike data."""

import platform
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from agentsim.engine.design import Arm, Design
from agentsim.engine.members import newcomers, unlike_error
from agentsim.errors import InputError
from agentsim.model.condition import Condition, Simulated
from agentsim.model.sameness import differences, setting_differences
from agentsim.store.writer import Writer


def versions(*libraries: str) -> dict[str, str]:
    names = ("agentsim", *libraries)
    return {"python": platform.python_version()} | {name: version(name) for name in names}


def enrol(design: Design, store: Writer, path: Path) -> None:
    """All or nothing: a refusal leaves the file as it was."""
    was, now = store.shard(), design.study.get("shard")
    if was != now and (was or store.spending().calls):
        what = f"shard {was}" if was else "not a shard"
        raise InputError(f"{path} is {what}; give each shard a file of its own, and merge them")
    if taken := store.conversations().keys() & {arm.condition.name for arm in design.arms}:
        raise InputError(f"{path} has a conversation named {min(taken)!r}; rename the condition")
    stored = {condition.name: condition for condition in store.conditions()}
    for name in stored.keys() - {arm.condition.name for arm in design.arms}:
        if not store.has_readings(name):
            store.drop_condition(name)
        elif design.to_ask:
            store.want(name, {})
    for arm in design.arms:
        _enrol_arm(arm, stored.get(arm.condition.name), design.to_ask, store, path)
    backends = [backend for arm in design.arms for backend in (arm.backend, arm.writer) if backend]
    libraries = sorted({name for backend in backends for name in backend.libraries})
    store.add_collection(versions(*libraries), design.study)
    store.commit()


def _enrol_arm(arm: Arm, stored: Condition | None, to_ask: bool, store: Writer, path: Path) -> None:
    condition, repeats = arm.condition, store.repeats_read(arm.condition.name)
    if (
        isinstance(stored, Simulated)
        and differences(stored, condition)
        and not store.has_answers(stored.name)
    ):
        repeats = {}  # there is nothing that new answers could be mixed with
    if to_ask or not repeats:
        store.want(condition.name, {one.name: condition.repeats for one in condition.instruments})
    if stored and repeats:
        condition = _extended(stored, condition, repeats, path)
    elif stored and store.has_spoken(stored.name):
        _check_the_talk_stands(stored, condition, path)
        store.forget(stored.name, "readings")
    elif stored:
        store.forget(stored.name, "members", "readings", "seats", "turns")
    store.define(condition)
    store.add_seats(condition.name, arm.seats)
    places = {persona.id: place for persona, place in zip(arm.personas, arm.places, strict=False)}
    store.add_members(condition.name, newcomers(arm, store, path), arm.recipe, not condition.writer, places)
    if moved := store.retired(condition.name) & arm.elsewhere:
        raise InputError(
            f"persona {min(moved)!r} has answered in {path}, and its group would take it to another shard; "
            "merge the shards, and go on in the merged file"
        )


def _check_the_talk_stands(stored: Condition, new: Simulated, path: Path) -> None:
    """Where groups have talked and nobody has answered yet, only the questionnaire may still change."""
    unlike = [str(one) for one in setting_differences(stored, new) if not one.is_of_the_questionnaire]
    if unlike:
        raise unlike_error(path, new.name, "; ".join(unlike))


def _extended(stored: Condition, new: Simulated, repeats: dict[str, int], path: Path) -> Simulated:
    """The new condition, still holding whatever has answers and is no longer asked for."""
    if not isinstance(stored, Simulated):
        raise unlike_error(path, new.name, "the answers were imported")
    answered = tuple(instrument for instrument in stored.instruments if instrument.name in repeats)
    if unlike := differences(replace(stored, instruments=answered), new):
        raise unlike_error(path, new.name, "; ".join(unlike))
    worded = [instrument for instrument in new.instruments if instrument.is_worded]
    instruments = {instrument.name: instrument for instrument in (*answered, *worded)}
    return replace(
        new,
        instruments=tuple(instruments.values()),
        repeats=max(new.repeats, *repeats.values()),
        example_prompts=stored.example_prompts | new.example_prompts,
        discussion=stored.discussion,
    )
