"""Reversed items that were recoded before the file was saved: turning them back, and noticing them.

As answered, a scale's reversed items run against its others. Once recoded, they run with them.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from agentsim.errors import InputError, check_known, listing
from agentsim.importing.cells import Answers
from agentsim.model.instrument import Instrument
from agentsim.model.kinds.number import plainest
from agentsim.model.scoring import Floats, midpoints

_MOST_SITTINGS = 5_000
_FEWEST_RESPONDENTS = 8
_FALSE_ALARMS = 0.001
_LEAST_R, _LEAST_R_ALONE = 0.25, 0.4
_BEYOND_HABIT = 1.2  # times the covariance that the halves have with other scales' items


class _Agreement(NamedTuple):
    r: float
    z: float


def as_given(
    answers: dict[int, Answers], instrument: Instrument, recoded: bool | list[str] | None
) -> dict[int, Answers]:
    """With the reversed items that the file has already recoded turned back."""
    if not recoded:
        return answers
    named = {item.id: [place] for place, item in enumerate(instrument.items)} | instrument.key()
    if recoded is not True:
        check_known("item or scale in recoded", recoded, named)
    places = set(answers) if recoded is True else {place for name in recoded for place in named[name]}
    reverse = {place for place in answers if instrument.items[place].reverse}
    all_run_backwards = any(own.runs_backwards for place, own in answers.items() if place not in reverse)
    middles = midpoints(instrument).tolist()
    for place in places & reverse:
        # Labels that were turned round with the codes have already undone it.
        if answers[place].runs_backwards and not all_run_backwards:
            continue
        item = instrument.items[place]
        middle, declined = middles[place], instrument.missing_of(item).values()
        turned = {
            cell: plainest(round(2 * middle - answer, 12))
            for cell, answer in answers[place].meanings.items()
            if isinstance(answer, int | float) and answer not in declined
        }
        answers[place] = replace(answers[place], meanings=answers[place].meanings | turned)
    return answers


def check_not_recoded(answers: Mapping[int, Answers], instrument: Instrument, respondents: int) -> None:
    if not any(item.reverse for item in instrument.items):
        return
    values = _sampled(answers, len(instrument.items))
    for column, item in zip(values.T, instrument.items, strict=True):
        column[np.isin(column, list(instrument.missing_of(item).values()))] = np.nan
    values -= midpoints(instrument)
    found = {
        name: agreement
        for name, places in instrument.key().items()
        if (agreement := _agreement(values, instrument, places, respondents))
    }
    if not found:
        return
    # A parent's items are its children's, so only the scales that items name are pooled.
    apart = [found[name] for name in {item.scale for item in instrument.items} if name in found]
    pooled = sum(z for _, z in apart) / math.sqrt(len(apart) or 1)
    if pooled > _bar(1) and np.mean([r for r, _ in apart]) > _LEAST_R and all(z > -_bar(1) for _, z in apart):
        raise _unclear({name: own for name, own in found.items() if own.r > 0}, "true")
    alone = {name: own for name, own in found.items() if own.r > _LEAST_R_ALONE and own.z > _bar(len(found))}
    if alone:
        raise _unclear(alone, f'"{",".join(alone)}"')


def _bar(tests: int) -> float:
    return NormalDist().inv_cdf(1 - _FALSE_ALARMS / tests)


def _sampled(answers: Mapping[int, Answers], items: int) -> Floats:
    count = len(next(iter(answers.values())).column.cells)
    step = math.ceil(count / _MOST_SITTINGS) or 1
    values = np.full((len(range(0, count, step)), items), np.nan)
    for place, own in answers.items():
        numbers = {cell: answer for cell, answer in own.meanings.items() if isinstance(answer, int | float)}
        values[:, place] = [numbers.get(cell, np.nan) for cell in own.column.cells[::step]]
    return values


def _agreement(
    values: Floats, instrument: Instrument, places: list[int], respondents: int
) -> _Agreement | None:
    """The correlation of the two halves, beyond the habit of agreeing that other scales' items show."""
    reverse = [place for place in places if instrument.items[place].reverse]
    forward = [place for place in places if place not in reverse]
    others = [place for place, item in enumerate(instrument.items) if item.scale and place not in places]
    halves = np.column_stack([_mean(values[:, forward]), _mean(values[:, reverse])])
    rows = ~np.isnan(halves).any(axis=1)
    count = min(respondents, int(rows.sum()))
    if count < _FEWEST_RESPONDENTS:
        return None
    habit = np.column_stack([np.ones(len(values)), np.nan_to_num(_mean(values[:, others]))])[rows]
    spread = np.cov(np.column_stack([halves[rows], habit[:, 1]]).T)
    if 0 < spread[0, 1] < _BEYOND_HABIT * spread[2, :2].mean():
        return None
    rest = halves[rows] - habit @ np.linalg.lstsq(habit, halves[rows])[0]
    if (rest.std(axis=0) < 1e-9).any():
        return None
    r = float(np.corrcoef(rest.T)[0, 1])
    return _Agreement(r, math.atanh(0.9999 * r) * math.sqrt(count - 4))


def _mean(values: Floats) -> Floats:
    counts = (~np.isnan(values)).sum(axis=1)
    means: Floats = np.nansum(values, axis=1) / np.where(counts, counts, np.nan)
    return means


def _unclear(scales: Mapping[str, _Agreement], value: str) -> InputError:
    evidence = listing((f"{name}: r = {own.r:.2f}" for name, own in scales.items()), 3)
    return InputError(
        f"the reversed items run with the others of their scale, and not against them ({evidence}), so they "
        f"seem to be recoded already; if so, set recoded = {value}. If they are as people gave them, check "
        "the instrument's key and set recoded = false"
    )
