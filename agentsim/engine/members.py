"""Which of a study's personas a run has already, and whether they are still the same."""

from pathlib import Path

from agentsim.engine.design import Arm
from agentsim.errors import InputError
from agentsim.model.persona import Persona
from agentsim.store.reader import Member
from agentsim.store.writer import Writer
from agentsim.util.tables import cell_text


def newcomers(arm: Arm, store: Writer, path: Path) -> list[Persona]:
    """The personas to enrol. A stored one may change or go only while it has never replied."""
    name = arm.condition.name
    wanted = {persona.id: persona for persona in arm.personas}
    leaving, retired = [], []
    for member in store.members(name):
        persona = wanted.get(member.persona.id)
        change = _change(member, persona) if persona else None
        if persona and not change:
            del wanted[persona.id]
        elif not store.has_replied(name, member.persona.id):
            leaving.append(member.persona.id)
        elif change:
            raise unlike_error(path, name, f"the {change} of persona {member.persona.id!r} differs")
        else:
            retired.append(member.persona.id)
    store.drop_members(name, leaving)
    store.retire(name, retired)
    return list(wanted.values())


def _change(member: Member, persona: Persona) -> str | None:
    was, now = member.persona.attributes, persona.attributes
    if was != now:
        # As text, since one more row can turn a column of numbers into one of words.
        for name in was | now:
            if cell_text(was.get(name)) != cell_text(now.get(name)):
                return name
    return "profile" if member.given != persona.profile else None


def unlike_error(path: Path, condition: str, difference: str) -> InputError:
    return InputError(
        f"{path} holds answers that this study must not be mixed with: in condition {condition!r}, "
        f"{difference}. Undo that, make it a new condition, or name a new run file"
    )
