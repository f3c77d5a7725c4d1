"""The scale scores that analyses work on."""

from collections.abc import Sequence

import numpy as np

from agentsim.errors import listing, unknown
from agentsim.model.scoring import midpoints
from agentsim.model.traits import TARGET
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats, mean
from agentsim.util.tables import column_name

_BIG_FIVE = ("neuroticism", "extraversion", "openness", "agreeableness", "conscientiousness")
_OTHER_NAMES = {
    "extroversion": "extraversion",
    "negative_emotionality": "neuroticism",
    "open_mindedness": "openness",
    "openness_to_experience": "openness",
}


def traits(part: Responses, level: str | None = None) -> tuple[list[str], Floats]:
    """The scales of one level, by default the instrument's first, and their mean scores."""
    scales = part.instrument.all_scales()
    levels = list(dict.fromkeys(scale.level for scale in scales))
    if level is not None and level not in levels:
        raise unknown("level", level, levels)
    places = [place for place, scale in enumerate(scales) if scale.level == (level or levels[0])]
    return [scales[place].name for place in places], part.scores.mean[..., places]


def big_five_names(part: Responses) -> dict[str, str] | None:
    """Each main scale's usual name, if those are the Big Five, by name or by initial."""
    if not part.instrument.key():
        return None
    usual = {name[0]: name for name in _BIG_FIVE} | {name: name for name in _BIG_FIVE} | _OTHER_NAMES
    names = {scale: usual.get(column_name(scale).lower(), "") for scale in traits(part)[0]}
    return names if sorted(names.values()) == sorted(_BIG_FIVE) else None


def targets(part: Responses) -> dict[str, Floats]:
    """The level that each persona is meant to have, for the scales on which any has one."""
    found = {}
    held = {name for persona in part.personas for name in persona.attributes}
    for scale in part.instrument.key():
        name = column_name(TARGET + scale)
        if name not in held:
            continue
        given = [persona.attributes.get(name) for persona in part.personas]
        levels = np.array([np.nan if isinstance(value, str | None) else value for value in given])
        if not np.isnan(levels).all():
            found[scale] = levels
    return found


def has_planted_traits(part: Responses) -> bool:
    return bool((part.simulated and part.simulated.population.traits) or targets(part))


def planted_caveat(parts: Sequence[Responses]) -> str | None:
    planted = dict.fromkeys(part.condition.name for part in parts if has_planted_traits(part))
    if not planted:
        return None
    return (
        f"Traits were planted in the personas of {listing(planted)}. Differences, steadiness and structure "
        "that follow from them show that the model does as it is told. They are no finding about people."
    )


def random_sd(part: Responses, scales: Sequence[str]) -> Floats:
    """The SD of each scale's mean score for a respondent who picks options at random."""
    instrument, key = part.instrument, part.instrument.key()
    of_items = np.array([np.var(instrument.codes_of(item)) for item in instrument.items])
    variances = [of_items[key[name]].mean() / len(key[name]) for name in scales]
    return np.asarray(np.sqrt(variances))


def acquiescence(part: Responses) -> Floats:
    """Each persona's pull toward agreeing, in scale points, or NaN with no scale keyed both ways.

    In such a scale, agreeing with both kinds of item is a style and not a trait.
    """
    instrument = part.instrument
    off_centre = part.means - midpoints(instrument)
    balanced = []
    for own in instrument.key().values():
        backward = [place for place in own if instrument.items[place].reverse]
        forward = [place for place in own if not instrument.items[place].reverse]
        if backward and forward:
            balanced.append(
                (mean(off_centre[:, backward], axis=1) + mean(off_centre[:, forward], axis=1)) / 2
            )
    return np.asarray(mean(balanced, axis=0)) if balanced else np.full(len(part.personas), np.nan)


def from_acquiescence(part: Responses, scales: Sequence[str]) -> Floats:
    """What the pull toward agreeing adds to each mean score. Equal numbers of reversed items cancel it."""
    items, key = part.instrument.items, part.instrument.key()
    signs = np.array([-1 if item.reverse else 1 for item in items])
    return np.asarray(mean(acquiescence(part)) * np.array([signs[key[name]].mean() for name in scales]))
