"""An analysis's result as a section of the page."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from markupsafe import Markup

from agentsim.analysis import Finding, Result, drawing
from agentsim.analysis.finding import labelled
from agentsim.errors import listing
from agentsim.report.chapters import Chapter, noted_failure
from agentsim.report.guide import terms_in
from agentsim.report.tables import Link, Table, table_of
from agentsim.report.wording import Wording

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_FIGURES = 8
_OUTCOMES = {"pass": "passes", "unclear": "is unclear", "fail": "fails"}


@dataclass(frozen=True)
class Picture:
    """`subject` is the part of the run that it shows, where there are several."""

    name: str
    subject: str
    caption: str
    svg: Markup


@dataclass(frozen=True)
class Section:
    chapter: Chapter
    opening: str
    verdicts: list[Finding]
    remarks: list[str]
    terms: list[tuple[str, str]]
    pictures: list[Picture]
    pictures_left_out: int
    tables: list[Table]


def section_of(
    chapter: Chapter, labels: list[str], hidden: Collection[str], link: Link, say: Wording
) -> Section:
    """`labels` name the run's parts, and `hidden` the columns that would say the same on every row."""
    result, guide = chapter.result, chapter.guide
    assert result
    opening = _opening(result)
    said = {opening, *map(str, result.verdicts)}
    remarks = _merged([finding for finding in result.findings if finding not in said], labels)
    pictures = []
    for name in list(result.figures)[:_MOST_FIGURES]:
        kind, _, subject = name.partition(" (")
        try:
            svg = inline_svg(result.figures[name], say)
        except Exception as error:  # a plug-in's drawing may fail in any way, and its findings still hold
            remarks.append(f"The figure {name} failed: {noted_failure(f'The figure {name}', error)}")
            continue
        pictures.append(Picture(name, subject.removesuffix(")"), guide.caption(kind), svg))
    tables = [
        table_of(name, table, guide, hidden, link) for name, table in result.tables.items() if len(table)
    ]
    terms = terms_in(
        [chapter.title, guide.about, *result.findings, *(picture.caption for picture in pictures)], guide
    )
    left_out = max(0, len(result.figures) - _MOST_FIGURES)
    return Section(chapter, opening, result.verdicts, remarks, terms, pictures, left_out, tables)


def _merged(remarks: list[str], labels: list[str]) -> list[str]:
    """A remark that is the same for several parts is made once, after all their names."""
    longest_first = sorted(labels, key=len, reverse=True)
    owners: dict[str, list[str]] = {}
    for remark in remarks:
        label = next((label for label in longest_first if remark.startswith(f"{label}: ")), None)
        if label is None:
            owners.setdefault(remark, [])
        else:
            owners.setdefault(remark.removeprefix(f"{label}: "), []).append(label)
    return [labelled(", ".join(own), remark) for remark, own in owners.items()]


def _opening(result: Result) -> str:
    """One sentence that answers the question for the whole run."""
    verdicts = result.verdicts
    if not verdicts:
        return result.lead[0] if result.lead else ""
    if len(verdicts) == 1:
        return f"{verdicts[0].answer}."
    if len({verdict.answer for verdict in verdicts}) == 1:
        cases = "both" if len(verdicts) == 2 else f"all {len(verdicts)}"
        return f"{verdicts[0].answer} (in {cases} cases)."
    clauses = []
    for outcome, verb in _OUTCOMES.items():
        if labels := [one.label or "the whole run" for one in verdicts if one.outcome == outcome]:
            clauses.append(f"{verb} for {listing(labels, 3)}")
    return f"This check {'; it '.join(clauses)}."


def inline_svg(figure: "Figure", say: Wording) -> Markup:
    """matplotlib escapes every label, so none can become markup."""
    from matplotlib.text import Text

    for label in figure.findobj(Text):
        label.set_text(say(label.get_text()))
    if engine := figure.get_layout_engine():  # left to savefig, the layout would cost a whole drawing more
        with drawing.styled():
            engine.execute(figure)
        figure.set_layout_engine(None)
    svg = drawing.image(figure, "svg").decode()
    # These ids serve nothing, and would be the same in every figure of the page.
    return Markup(re.sub(r'<g id="[\w.]+_\d+">', "<g>", svg[svg.index("<svg") :]))
