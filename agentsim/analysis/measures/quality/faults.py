"""The checks behind a verdict. docs/analyses.md lists the cuts, and says which are conventions."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from agentsim.analysis.measures.quality.people import People
from agentsim.analysis.measures.quality.spread import MOSTLY_NOISE, NEARLY_ALL_NOISE, Sample
from agentsim.stats.inference import Floats, mean, ratio

NARROW, WIDE = 2 / 3, 1.5  # times people's SD
UNRELATED_ITEMS, LOCKSTEP, REDUNDANT_ITEMS = 0.1, 0.7, 0.85  # mean correlations in a scale
_TINY_SD, _HUGE_SD = 0.1, 0.35  # of the range
_ONE_SCALE = 0.85
_EXCESS_R = 0.35
# Gaps between means in people's SDs: over all scales, and on any one. Other items allow for more.
_GAPS, _GAPS_ON_OTHER_ITEMS = (0.5, 0.8), (0.75, 1.2)
# Samples of people lie between these, on five questionnaires.
USUAL_SD, USUAL_ITEM_R = (0.15, 0.32), (0.23, 0.64)
_USUAL_RETEST, _USUAL_SCALE_R = 0.7, 0.64


class Fault(NamedTuple):
    """A figure that is past its cut. It `is_firm` if sampling alone would not take people there."""

    verdict: str
    figure: str
    is_firm: bool


def mean_gaps(sample: Sample, people: People) -> Floats:
    """How far each scale's mean is above people's, in their SDs."""
    return np.asarray(ratio(sample.lowest + sample.width * sample.means - people.means, people.sds))


def peoples_sd(sample: Sample, people: People) -> float:
    return float(mean(people.sds / sample.width))


def faults_of(sample: Sample, people: People | None, seed: int, design_effect: float = 1) -> list[Fault]:
    """The gravest first. Signal comes before spread, since random answers have a plausible SD."""
    figures, margins = sample.figures(), sample.margins(seed)
    share, item_r, sd, scale_r = (figures[name] for name in ("persona_share", "item_r", "sd", "scale_r"))
    # A small sample of people is uncertain too.
    widening = np.sqrt(design_effect + (len(sample) / people.size if people else 0))

    def fault(verdict: str, figure: str, usual: float) -> Fault:
        return Fault(verdict, figure, bool(abs(figures[figure] - usual) > widening * margins[figure]))

    found = []
    if share < NEARLY_ALL_NOISE:
        found.append(fault("noise", "persona_share", MOSTLY_NOISE))
    least_r = people.item_r if people else USUAL_ITEM_R[0]
    if item_r < np.fmin(UNRELATED_ITEMS, least_r / 2):
        found.append(fault("noise", "item_r", least_r))
    if found and sample.item_sd < _TINY_SD:  # what little moves is noise, but the sameness is the fault
        found = []

    least_sd, most_sd = [peoples_sd(sample, people)] * 2 if people else USUAL_SD
    if sd < (NARROW * least_sd if people else _TINY_SD):
        found.append(fault("collapsed", "sd", least_sd))
    # People's own answers to a single item often repeat no better than this.
    if NEARLY_ALL_NOISE <= share < MOSTLY_NOISE and not sample.has_single_items:
        found.append(fault("noise", "persona_share", _USUAL_RETEST))

    if people:
        is_wide = sd > WIDE * most_sd
        is_lockstep = item_r > max(LOCKSTEP, people.item_r + _EXCESS_R)
        is_one_scale = scale_r > people.scale_r + _EXCESS_R
    else:
        is_wide = sd > _HUGE_SD and item_r > LOCKSTEP
        is_lockstep = item_r > REDUNDANT_ITEMS
        is_one_scale = scale_r > _ONE_SCALE
    if is_wide:
        found.append(fault("caricature", "sd", most_sd))
    if is_lockstep:
        found.append(fault("caricature", "item_r", people.item_r if people else USUAL_ITEM_R[1]))
    if is_one_scale:
        found.append(fault("caricature", "scale_r", people.scale_r if people else _USUAL_SCALE_R))
    if people:
        found += _skew(sample, people, len(sample) / design_effect)
    return found


def _skew(sample: Sample, people: People, count: float) -> Iterator[Fault]:
    gaps = np.abs(mean_gaps(sample, people))
    overall, on_one = _GAPS if people.has_same_items else _GAPS_ON_OTHER_ITEMS
    is_one_far = np.fmax.reduce(gaps) > on_one and not sample.has_single_items
    if np.sqrt(mean(gaps**2)) > overall or is_one_far:
        spread = np.fmax(ratio(sample.sds * sample.width, people.sds), 1)
        errors = np.sqrt(spread**2 / count + 1 / people.size)
        bound = stdtrit(count - 1, 1 - 0.005 / len(gaps))
        yield Fault("skewed", "means", bool((gaps > bound * errors).any()))
