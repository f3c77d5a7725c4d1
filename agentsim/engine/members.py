"""Which of a study's personas a run has already, and whether they are still the same."""

from collections.abc import Collection
from pathlib import Path

from agentsim.asking.checks import first_prompt
from agentsim.asking.form import Form
from agentsim.engine.design import Arm
from agentsim.engine.screening import named_attributes
from agentsim.errors import InputError
from agentsim.model.persona import Persona
from agentsim.store.reader import Member
from agentsim.store.writer import Writer
from agentsim.util.tables import cell_text


def newcomers(arm: Arm, store: Writer, path: Path) -> list[Persona]:
    """The personas to enrol. A stored one may change or go only while it has never replied.

    It may always gain or lose an attribute that the model does not see.
    """
    name = arm.condition.name
    wanted = {persona.id: persona for persona in arm.personas}
    changes = _Changes(arm)
    # The stored condition still has any instrument that was answered, and is no longer asked for.
    assigned = next(one.assigned_names for one in store.conditions() if one.name == name)
    leaving, retired, updated = [], [], []
    for member in store.members(name):
        persona = wanted.get(member.persona.id)
        if persona and assigned:
            earlier = {key: value for key, value in member.persona.attributes.items() if key in assigned}
            persona = Persona.as_stored(persona.id, persona.profile, earlier | persona.attributes)
        change = changes.between(member, persona) if persona else None
        if persona and not change:
            del wanted[persona.id]
            if persona.attributes.keys() != member.persona.attributes.keys():
                updated.append(persona)
        elif not store.has_replied(name, member.persona.id):
            leaving.append(member.persona.id)
        elif change:
            raise unlike_error(path, name, f"the {change} of persona {member.persona.id!r} differs")
        else:
            retired.append(member)
    if arm.source.has_users_ids:
        known = store.retired(name)
        gone = [one for one in retired if one.persona.id not in known]
        _check_not_renamed(gone, wanted.values(), assigned, path)
    store.drop_members(name, leaving)
    store.retire(name, [member.persona.id for member in retired])
    store.set_attributes(name, updated)
    return list(wanted.values())


class _Changes:
    def __init__(self, arm: Arm) -> None:
        self._condition = condition = arm.condition
        self._untold = arm.untold
        self._named = named_attributes(condition)
        if any(item.text_female for one in condition.instruments for item in one.items):
            self._named.add("sex")
        self._is_seen: dict[str, bool] = {}

    def between(self, member: Member, persona: Persona) -> str | None:
        """The name of what is no longer the same."""
        was, now = member.persona.attributes, persona.attributes
        if was != now:
            for name in was | now:
                # As text, since one more row can turn a column of numbers into one of words.
                is_other = cell_text(was.get(name)) != cell_text(now.get(name))
                holder = persona if name in now else member.persona
                if is_other and ((name in was and name in now) or self._is_shown(name, holder)):
                    return name
        if member.given == persona.profile:
            return None
        # A profile that is made of the attributes changes with them.
        return "profile" if member.recipe == "given" else min(was.keys() ^ now.keys(), default="profile")

    def _is_shown(self, name: str, persona: Persona) -> bool:
        """Apart from the profile. A template may go through all attributes without naming any."""
        if name in self._condition.assigned_names:
            return False  # it came with a new instrument
        if name not in self._is_seen:
            self._is_seen[name] = (
                name in self._named
                or (self._condition.writer is not None and name in persona.without(self._untold).described())
                or self._prompts(persona) != self._prompts(persona.without([name]))
            )
        return self._is_seen[name]

    def _prompts(self, persona: Persona) -> list[object]:
        worded = [one for one in self._condition.instruments if one.is_worded]
        return [first_prompt(Form(self._condition, one, persona)) for one in worded]


def _check_not_renamed(
    gone: list[Member], new: Collection[Persona], assigned: Collection[str], path: Path
) -> None:
    """If all who have left are back under other ids, their answers would be bought again."""
    if not gone:
        return
    by_content = {_content(persona.profile, persona.without(assigned)): persona.id for persona in new}
    twins = [by_content.get(_content(member.given, member.persona.without(assigned))) for member in gone]
    if all(twins):
        raise InputError(
            f"persona {gone[0].persona.id!r} of {path} is now called {twins[0]!r}, and would be asked again; "
            "put the ids back (a spreadsheet keeps them if their column is text), or name a new run file"
        )


def _content(profile: str | None, persona: Persona) -> tuple[object, ...]:
    return profile, frozenset(persona.attributes.items())


def unlike_error(path: Path, condition: str, difference: str) -> InputError:
    return InputError(
        f"{path} holds answers that this study must not be mixed with: in condition {condition!r}, "
        f"{difference}. Undo that, make it a new condition, or name a new run file"
    )
