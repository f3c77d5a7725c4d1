"""The usual picture of the first screen: how the scores are spread, beside people's."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from agentsim.analysis import NotApplicable, Snapshot, drawing
from agentsim.analysis.measures.comparison.common_items import Comparison, beside_people, with_only
from agentsim.analysis.measures.pairing import has_no_persona
from agentsim.analysis.measures.quality.people import people_for
from agentsim.analysis.measures.quality.spread import Sample
from agentsim.report.overview import Card
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats
from agentsim.util.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_SCALES, _MOST_CONDITIONS = 6, 4
# Scores run from 0 to 1 here.
_GRID = np.linspace(0, 1, 101)
_NARROWEST_KERNEL = 0.025
_ROW_HEIGHT = 0.72


@dataclass(frozen=True)
class _Reference:
    """A curve for each scale."""

    curves: list[Floats]
    words: str


def picture_of(run: Snapshot, cards: list[Card], human: Path | None) -> tuple["Figure", str] | None:
    """The figure and its caption, for the first instrument that has scores."""
    parts, samples = _first_with_scores(run)
    if not parts:
        return None
    chosen = _most_telling(run, parts, cards)
    both = _comparison(human, chosen[0])
    reference: _Reference | None
    if human and both:
        common = [item.id for item in both.part.instrument.items]
        chosen, reference = [with_only(part, common) for part in chosen], _of_run(human, both.people)
        samples = _samples_of(chosen)
    else:
        samples = {part.condition.name: samples[part.condition.name] for part in chosen}
        reference = _usual(chosen[0], samples[chosen[0].condition.name])
    scales = next(iter(samples.values())).scales

    caption = f"How the scores on {chosen[0].instrument.name} are spread, each curve drawn to one height."
    if reference:
        caption += f" Grey is {reference.words}."
    else:
        caption += " To set them beside another sample's, give its run as --human."
    if (kept := len(chosen[0].instrument.items)) < len(parts[0].instrument.items):
        caption += f" The scores rest on the {counted(kept, 'item')} that the people answered too."
    if len(chosen) < len(parts):
        caption += f" It shows {len(chosen)} of the {len(parts)} conditions."
    if len(scales) > _MOST_SCALES:
        caption += f" It shows the first {_MOST_SCALES} of {len(scales)} scales."
    with drawing.styled():
        return _draw(samples, reference), caption


def _samples_of(parts: list[Responses]) -> dict[str, Sample]:
    return {part.condition.name: Sample.of(part) for part in parts}


def _first_with_scores(run: Snapshot) -> tuple[list[Responses], dict[str, Sample]]:
    """The parts of one instrument in which anyone has a score, and each condition's sample."""
    for group in run.by_instrument():
        samples = _samples_of(group)
        if parts := [part for part in group if len(samples[part.condition.name])]:
            return parts, samples
    return [], {}


def _most_telling(run: Snapshot, parts: list[Responses], cards: list[Card]) -> list[Responses]:
    """One condition for each verdict first, and the model's own baseline last."""
    firsts = {card.labels[0] for card in cards}
    ranked = sorted(parts, key=lambda part: (has_no_persona(part), run.label(part) not in firsts))
    kept = {part.condition.name for part in ranked[:_MOST_CONDITIONS]}
    return [part for part in parts if part.condition.name in kept]


def _comparison(human: Path | None, part: Responses) -> Comparison | None:
    try:
        return beside_people(human, part) if human else None
    except NotApplicable:  # the people answered another instrument
        return None


def _usual(part: Responses, sample: Sample) -> _Reference | None:
    people = people_for(part)
    if people is None:
        return None
    centres, spreads = (people.means - sample.lowest) / sample.width, people.sds / sample.width
    curves = [_bell(_GRID - centre, spread) for centre, spread in zip(centres, spreads, strict=True)]
    return _Reference(curves, f"a bell curve with the mean and SD of {people.title}")


def _of_run(human: Path, answers: Responses) -> _Reference:
    people = Sample.of(answers)
    curves = [_curve(people.scores[..., column]) for column in range(len(people.scales))]
    return _Reference(curves, f"the {len(people):,} people in {human.name}")


def _bell(distances: Floats, spread: float) -> Floats:
    return np.asarray(np.exp(-0.5 * (distances / spread) ** 2))


def _curve(scores: Floats) -> Floats:
    """A smoothed histogram with a peak of 1. It is mirrored at the ends, where no score can lie beyond."""
    known = scores[~np.isnan(scores)]
    if not len(known):
        return np.full(len(_GRID), np.nan)
    places, counts = np.unique(known.round(3), return_counts=True)
    step = np.diff(places).min() if len(places) > 1 else 0
    # Narrower than the steps between scores would show ripples, and much wider would hide two humps.
    width = np.clip(0.4 * step, _NARROWEST_KERNEL, 0.06)
    width = max(width, min(0.05, known.std() * len(known) ** -0.2))
    heights = sum(_bell(_GRID[:, None] - own, width) @ counts for own in (places, -places, 2 - places))
    return np.asarray(heights / np.max(heights))


def _draw(samples: dict[str, Sample], reference: _Reference | None) -> "Figure":
    first = next(iter(samples.values()))
    scales = first.scales[:_MOST_SCALES]
    figure, (axes,) = drawing.panels(size=(3.7, 0.65 + 0.4 * max(len(scales), 3)))
    is_one_range = np.ptp(first.lowest) < 1e-9 and np.ptp(first.width) < 1e-9
    across = first.lowest[0] + first.width[0] * _GRID if is_one_range else 100 * _GRID
    for row in range(len(scales)):
        if reference:
            top = row - _ROW_HEIGHT * reference.curves[row]
            axes.fill_between(across, row, top, color="#CFD4D9", linewidth=0, label="people")
        axes.axhline(row, color=drawing.GREY, linewidth=0.5)
        for number, (name, sample) in enumerate(samples.items()):
            look = drawing.series(number, marker="", label=drawing.name(name, 24))
            axes.plot(across, row - _ROW_HEIGHT * _curve(sample.scores[..., row]), linewidth=1.4, **look)
    axes.set_yticks(np.arange(len(scales)) - 0.3, [drawing.name(scale, 18) for scale in scales])
    axes.set(xlim=across[[0, -1]], ylim=(len(scales) - 1, -0.85))
    axes.set_xlabel("Score in one sitting" if is_one_range else "Score, as % of its range")
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    drawing.legend(figure)
    return figure
