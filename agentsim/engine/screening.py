"""Keeping people's identities out of prompts and out of the run."""

import logging
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from agentsim.errors import InputError, listing
from agentsim.model.condition import Simulated
from agentsim.model.persona import Persona
from agentsim.personas import PersonaSettings
from agentsim.personas.identifying import (
    are_private_ids,
    identifying,
    is_kept,
    pseudonym,
    say_ids_replaced,
    say_left_out,
)
from agentsim.store.reader import Reader
from agentsim.util.text import counted

log = logging.getLogger(__name__)

_USE = re.compile(r"""\b(?:persona|attributes)(?:\.get\(["']|\.|\[["'])(\w+)""")


def named_attributes(condition: Simulated) -> set[str]:
    """Those that a template or an item asks for by name, as in `persona.age`."""
    texts = [*condition.template.identity(), *condition.profile_template.identity()]
    if condition.discussion:
        texts += condition.discussion.template.identity()
    for instrument in condition.instruments:
        texts += [instrument.instructions or "", *instrument.texts("male"), *instrument.texts("female")]
    piped = (name for instrument in condition.instruments for name in instrument.flow.attributes)
    return {name for text in texts for name in _USE.findall(text)} | set(piped)


def private_attributes(
    columns: Mapping[str, Collection[object]], source: PersonaSettings, folder: Path
) -> set[str]:
    """Those that identify someone, and that the study does not ask to keep."""
    if source.is_invented or source.keep_identifying is True:
        return set()
    found = set(identifying(columns, {}))
    if found == {"name"} and source.is_written_by_hand(folder):
        return set()
    return {name for name in found if not is_kept(name, source.kept_columns())}


def with_safe_ids(personas: list[Persona], source: PersonaSettings, stored: Collection[str]) -> list[Persona]:
    """Ids that identify are replaced by codes, unless the run knows a persona by its own already."""
    ids = [persona.id for persona in personas]
    if source.is_invented or not are_private_ids(source.id_column(), ids, source.keep_identifying):
        return personas
    codes = {name: pseudonym(name) for name in ids if name not in stored}
    if codes:
        say_ids_replaced()
    return with_ids(personas, codes)


def with_ids(personas: list[Persona], ids: Mapping[str, str]) -> list[Persona]:
    return [
        Persona.as_stored(ids[one.id], one.profile, one.attributes) if one.id in ids else one
        for one in personas
    ]


def already_held(condition: str, private: Collection[str], store: Reader | None) -> dict[str, set[str]]:
    """By persona, the private attributes with which its replies were bought. It goes on with those."""
    if not store or not private:
        return {}
    held = {
        member.persona.id: names
        for member in store.members(condition)
        if (names := member.persona.attributes.keys() & private)
        and (member.writer or store.has_replied(condition, member.persona.id))
    }
    if held:
        log.warning(
            "Warning: condition %r already holds the %s of %s, and goes on with them. "
            "A new run file would hold none.",
            condition,
            listing(sorted(set().union(*held.values()))),
            counted(len(held), "persona"),
        )
    return held


def without_private(
    personas: list[Persona], private: Collection[str], held: Mapping[str, Collection[str]]
) -> list[Persona]:
    if not private:
        return personas
    screened, left_out = [], set()
    for persona in personas:
        gone = {name for name in private if name in persona.attributes} - set(held.get(persona.id, ()))
        screened.append(persona.without(gone))
        if gone and not screened[-1].attributes and not persona.profile:
            raise InputError(
                f"persona {persona.id!r} has nothing but its {listing(sorted(gone))}, which would identify a "
                f'real person; add a profile or, if it is fictional, set keep_identifying = "{min(gone)}"'
            )
        left_out |= gone
    say_left_out(sorted(left_out))
    return screened
