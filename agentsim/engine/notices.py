"""What the user should know of a prepared condition before paying for it."""

from dataclasses import replace

from agentsim.asking.form import Form
from agentsim.engine.design import Arm
from agentsim.errors import listing
from agentsim.model.condition import RULES
from agentsim.model.instrument import Instrument
from agentsim.model.languages import LANGUAGES
from agentsim.model.records import Shown
from agentsim.util.text import counted

_YOUNGEST_RESPONDENT = 13


def notices_of(arm: Arm, to_ask: bool) -> list[str]:
    notices = arm.source.notices()
    if children := sum(p.age is not None and p.age < _YOUNGEST_RESPONDENT for p in arm.personas):
        notices.append(f'{children:,} personas are young children; where.age = "18+" leaves them out.')
    if arm.untold:
        weights = listing(sorted(arm.untold))
        notices.append(
            f"Taken for survey weights, and so kept but left out of the profiles: {weights}. "
            "If one is a fact about the person, rename its column, as in weight_kg."
        )
    if arm.seats and (alone := sum(persona.id not in arm.seats for persona in arm.personas)):
        notices.append(
            f"Warning: condition {arm.condition.name!r} has no group for {counted(alone, 'persona')}, who "
            "will not be asked (no_group). Add personas for them to talk to."
        )
    if to_ask:
        notices += [notice for one in arm.condition.instruments for notice in _about_the_instrument(arm, one)]
    return notices


def _about_the_instrument(arm: Arm, instrument: Instrument) -> list[str]:
    notices = []
    if instrument.terms:
        notices.append(f"{instrument.name}: {instrument.terms}")
    if arm.condition.template.phrases_for(instrument.language):
        notices.append(
            f"{instrument.name}: the {LANGUAGES[instrument.language]} prompts are model-translated."
        )
    unknown = sum(persona.sex is None for persona in arm.personas)
    if unknown and any(item.text_female for item in instrument.items):
        notices.append(
            f"{instrument.name}: {unknown:,} of {len(arm.personas):,} personas are not given as "
            f"male or female, and get the {arm.condition.asking.unknown_sex} wording (asking.unknown_sex)."
        )
    if arm.condition.rules < RULES and (item := _first_asked_otherwise(arm, instrument)):
        notices.append(
            f"Warning: condition {arm.condition.name!r} goes on as an earlier release began it, which "
            f"left the instructions out of item {item!r}, piped nothing into it, or numbered its options "
            "ambiguously. Those answers may be wrong: rename the condition to have them asked rightly."
        )
    return notices


def _first_asked_otherwise(arm: Arm, instrument: Instrument) -> str | None:
    """An item whose prompt today's rules would change."""
    then = Form(arm.condition, instrument, arm.personas[0])
    now = Form(replace(arm.condition, rules=RULES), instrument, arm.personas[0])
    for sheet in then.layout.sheets():
        first = Shown(sheet.items[:1], sheet.options)
        if piped := [place for place in sheet.items if now.layout.flow.items[place].pipes]:
            return instrument.items[piped[0]].id
        if then.render(first) != now.render(first):
            return then.display(first).first.id
    return None
