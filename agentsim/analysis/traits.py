"""The scale scores that analyses work on."""

from collections.abc import Sequence

import numpy as np

from agentsim.errors import unknown
from agentsim.responses import Responses
from agentsim.stats.inference import Floats


def traits(part: Responses, level: str | None = None) -> tuple[list[str], Floats]:
    """The scales of one level, by default the instrument's first, and their mean scores."""
    scales = part.instrument.all_scales()
    levels = list(dict.fromkeys(scale.level for scale in scales))
    if level is not None and level not in levels:
        raise unknown("level", level, levels)
    places = [place for place, scale in enumerate(scales) if scale.level == (level or levels[0])]
    return [scales[place].name for place in places], part.scores.mean[..., places]


def random_sd(part: Responses, scales: Sequence[str]) -> Floats:
    """The SD of each scale's mean score for a respondent who picks options at random."""
    instrument, key = part.instrument, part.instrument.key()
    options = np.array([len(instrument.labels_of(instrument.items[key[name][0]])) for name in scales])
    return np.asarray(np.sqrt((options**2 - 1) / 12 / [len(key[name]) for name in scales]))
