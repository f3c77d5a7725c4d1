"""Where people's shares come from: a run of people, a table, or the built-in anchors."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from agentsim.analysis.measures.calibration.questions import Known, Question, Topline, questions_of
from agentsim.analysis.measures.calibration.share_table import read_share_table
from agentsim.analysis.measures.comparison.common_items import beside_people
from agentsim.analysis.measures.weights import weights_of
from agentsim.analysis.snapshot import NotApplicable
from agentsim.errors import InputError, listing
from agentsim.model.instrument import Instrument
from agentsim.model.wording import read_opinionqa
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats, effective_size, ratio
from agentsim.util import limits
from agentsim.util.files import check_file
from agentsim.util.tables import TableFormat

ANCHORS = "pew-anchors"

Source = Path | pd.DataFrame | dict[str, Any]


def known_from(
    source: Source,
    parts: Sequence[Responses],
    questions: Sequence[Question],
    battery: str | None,
    weight: str | None,
) -> Known:
    """A mapping holds a table's `path`, and options for reading it."""
    if isinstance(source, pd.DataFrame):
        return read_share_table(source, TableFormat(), questions, battery)
    options = dict(source) if isinstance(source, dict) else {"path": source}
    if "path" not in options:
        raise InputError("known has no path; add known.path")
    path = Path(str(options.pop("path"))).expanduser()
    if is_a_run(path):
        return _of_people(path, parts, questions, weight)
    return read_share_table(path, TableFormat(**options), questions, battery)


def is_a_run(source: Source | None) -> bool:
    if not isinstance(source, Path):
        return False
    check_file(source.expanduser(), limits.TABLE_BYTES)
    with source.expanduser().open("rb") as file:
        return file.read(15) == b"SQLite format 3"


def _of_people(
    path: Path, parts: Sequence[Responses], questions: Sequence[Question], weight: str | None
) -> Known:
    toplines, needs = {}, []
    for part in parts:
        try:
            people = beside_people(path, part, ratings=False).uncut[1]
        except NotApplicable as error:
            needs.append(error.need)
            continue
        weights = weights_of(people, weight)
        answered = {question.id: question for question in questions_of(people)}
        for question in questions:
            if question.instrument == part.instrument.name and question.id in answered:
                toplines[question] = _topline(answered[question.id], weights, question)
    if len(needs) == len(parts):
        raise NotApplicable(needs[0])
    source = f"the people in {path.name}" + (f" (weighted by {weight})" if weight else "")
    return Known({question: own for question, own in toplines.items() if own.people}, source, [])


def _topline(theirs: Question, weights: Floats, ours: Question) -> Topline:
    """The real options are the same. A missing option counts only if both sides were offered it."""
    missing = {label.casefold(): place for place, label in enumerate(theirs.labels) if place >= theirs.real}
    places = [*range(ours.real), *(missing.get(label.casefold()) for label in ours.labels[ours.real :])]
    choices = np.nan_to_num(theirs.choices[:, [place for place in places if place is not None]])
    sums = np.full(len(places), np.nan)
    sums[[place is not None for place in places]] = weights @ choices
    people = np.nan_to_num(effective_size(weights * choices.any(axis=1)))
    return Topline(ratio(sums, np.nansum(sums)), round(people))


def known_of_anchors(questions: Sequence[Question]) -> Known:
    """Only the built-in instrument says what to fetch, never the run file."""
    anchors = Instrument.load(ANCHORS)
    assert anchors.wording
    published, ids = read_opinionqa(anchors.wording.text), {item.id for item in anchors.items}
    toplines, changed = {}, []
    for question in questions:
        if question.instrument != ANCHORS or question.id not in ids:
            continue
        text, labels, counts = published[question.id]
        # An imported run has no wording to compare.
        is_same = question.item.text is None or (question.item.text, question.labels) == (text, labels)
        if is_same and len(counts) == len(question.codes):
            toplines[question] = Topline(np.array(counts) / sum(counts), sum(counts))
        else:
            changed.append(question.id)
    remarks = [
        "The anchors' shares are those of US adults on Pew Research Center's American Trends Panel from 2017 "
        "to 2021, without Pew's weights. So the predictions are for that panel in those years."
    ]
    if changed:
        remarks.append(f"These anchors were reworded, so Pew's shares are not used: {listing(changed)}.")
    return Known(toplines, "the anchors", remarks)


def batteries_of(toplines: Mapping[Question, Topline], battery: str | None) -> list[object]:
    """By a column of the table, by scale, or by a pattern in the id. A question in none stands alone."""
    names: list[str | None] = [topline.battery for topline in toplines.values()]
    if battery == "scale" and not any(names):
        names = [one.item.scale and f"{one.instrument} {one.item.scale}" for one in toplines]
    elif battery and not any(names):
        try:
            matches = [re.search(battery, question.id) for question in toplines]
        except re.error as error:
            raise InputError(f"battery = {battery!r} is no pattern ({error}); mend it") from None
        names = [match[0] if match else None for match in matches]
    if battery and not any(names):
        raise InputError(
            f"battery = {battery!r} groups no known items; give a column of the table, scale, or a pattern "
            "for the part of an id that names its battery"
        )
    return [name or question for name, question in zip(names, toplines, strict=True)]
