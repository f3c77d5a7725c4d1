"""The one definition of when two requests are the same, and so of how two conditions differ.

Replies are alike if they come from the same model (`Model.identity`), asked in the same words. A sample's
key takes those words as they were rendered, and a condition is compared by all that they are rendered from.
"""

from dataclasses import asdict
from typing import Any, NamedTuple

from agentsim.model.condition import Condition, Model, Simulated
from agentsim.model.instrument import Instrument
from agentsim.util.seeds import digest

_LONGEST_VALUE = 100


def replies_digest(purpose: str, asked: tuple[object, ...], model: Model, seed: int) -> bytes:
    """Equal for requests whose written replies can stand for each other."""
    return digest(purpose, *asked, model.identity(), seed)


def probabilities_digest(asked: tuple[object, ...], model: Model) -> bytes:
    """Probabilities are stored untempered, so they fit any temperature and seed."""
    return digest("score", *asked, model.identity() | {"temperature": None})


class Difference(NamedTuple):
    name: str
    was: object
    now: object

    @property
    def is_of_profiles(self) -> bool:
        return self.name.startswith("personas.") or self.name == "the writing prompt"

    @property
    def is_of_the_questionnaire(self) -> bool:
        """So it leaves a discussion before the questionnaire as it is."""
        return self.name.startswith("asking.") or self.name == "the prompt"

    def __str__(self) -> str:
        if self.name == "the discussion":
            return f"the discussion is {'new' if self.now else 'gone'}"
        if self.name in ("the prompt", "the writing prompt", "the discussion's prompt"):
            return f"{self.name}'s text differs"
        was, now = ("unset" if value is None else repr(value) for value in (self.was, self.now))
        if max(len(was), len(now)) >= _LONGEST_VALUE:
            return f"{self.name} differs"
        return f"{self.name} was {was} and is now {now}"


def setting_differences(was: Condition, now: Condition) -> list[Difference]:
    """What besides the wording makes answers under one condition unlike those under the other."""
    return _between(_settings(was), _settings(now)) + _discussion_differences(was, now)


def wording_differences(was: Instrument, now: Instrument) -> list[Difference]:
    """In what respondents see. The scoring key is no part of it, so a slip there can be mended."""
    return _between(_wording(was), _wording(now))


def differences(was: Condition, now: Condition) -> list[str]:
    """Why answers under the two must not be mixed, in words."""
    found = [str(difference) for difference in setting_differences(was, now)]
    earlier = {instrument.name: instrument for instrument in was.instruments}
    for instrument in now.instruments:
        # Where only the population is built, no wording has been fetched.
        if instrument.name not in earlier or not instrument.is_worded:
            continue
        if _prompt_language(was, earlier[instrument.name]) != _prompt_language(now, instrument):
            found.append(f"the language of {instrument.name} differs")
        elif changed := wording_differences(earlier[instrument.name], instrument):
            found.append(f"the wording of {instrument.name} differs ({changed[0].name})")
    return found


def _prompt_language(condition: Condition, instrument: Instrument) -> str:
    """A run that began before the prompts were translated goes on in English."""
    is_translated = isinstance(condition, Simulated) and condition.template.phrases_for(instrument.language)
    return instrument.language if is_translated else "en"


def _between(was: dict[str, Any], now: dict[str, Any]) -> list[Difference]:
    names = [name for name in was | now if was.get(name) != now.get(name)]
    return [Difference(name, was.get(name), now.get(name)) for name in names]


def _settings(condition: Condition) -> dict[str, Any]:
    if not isinstance(condition, Simulated):
        return {}
    asking, population = asdict(condition.asking), condition.population
    del asking["prompt"], asking["attempts"]  # a prompt counts by its text, and not by its name
    personas = population.identity | {"write": population.write, "traits": population.traits}
    settings: dict[str, Any] = {"seed": condition.seed}
    for table, keys in (("backend", condition.model.identity()), ("asking", asking), ("personas", personas)):
        settings |= {f"{table}.{key}": value for key, value in keys.items()}
    settings["the prompt"] = condition.template.identity()
    if condition.writer:
        settings["personas.words"] = population.words
        settings["personas.writer"] = condition.writer.identity()
        settings["the writing prompt"] = condition.profile_template.identity()
    return settings


def _discussion_differences(was: Condition, now: Condition) -> list[Difference]:
    """A discussion that only one of them has is one difference, and not one for each of its keys."""
    before, after = _discussion(was), _discussion(now)
    if bool(before) != bool(after):
        return [Difference("the discussion", bool(before), bool(after))]
    return _between(before, after)


def _discussion(condition: Condition) -> dict[str, Any]:
    if not isinstance(condition, Simulated) or not (discussion := condition.discussion):
        return {}
    settings = {f"discussion.{key}": value for key, value in discussion.identity().items()}
    return settings | {
        "the discussion's prompt": discussion.template.identity() + discussion.recap.identity()
    }


def _wording(instrument: Instrument) -> dict[str, Any]:
    wording: dict[str, Any] = {
        "labels": instrument.labels,
        "codes": instrument.codes,
        "instructions": instrument.instructions,
        "factors": [(name, list(levels.items())) for name, levels in instrument.factors.items()],
        "blocks": instrument.blocks,
    }
    for item in instrument.items:
        wording[f"item {item.id}"] = (
            item.text,
            item.text_female,
            item.layout(),
            item.placement(),
            instrument.offered(item),
            instrument.instructions_for(item),
        )
    wording["order of items"] = [item.id for item in instrument.items]
    return wording
