"""An analysis's result as a section of the page."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from markupsafe import Markup

from agentsim.analysis import Finding, Result, Snapshot, drawing
from agentsim.analysis.finding import labelled
from agentsim.errors import listing
from agentsim.report.chapters import Chapter, noted_failure
from agentsim.report.guide import terms_in
from agentsim.report.tables import Link, Table, table_of
from agentsim.report.wording import Wording

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_FIGURES = 8
# A figure of this name is for the first screen, and not for its section.
_GLANCE = "at a glance"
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
    glance: Picture | None
    pictures: list[Picture]
    pictures_left_out: int
    tables: list[Table]


def section_of(chapter: Chapter, run: Snapshot, link: Link, say: Wording) -> Section:
    result, guide = chapter.result, chapter.guide
    assert result
    opening = _opening(result)
    said = {opening, *map(str, result.verdicts)}
    labels = [run.label(part) for part in run.whole]
    remarks = _merged([finding for finding in result.findings if finding not in said], labels)

    def picture(name: str) -> Picture | None:
        try:
            svg = inline_svg(result.figures[name], say)
        except Exception as error:  # a plug-in's drawing may fail in any way, and its findings still hold
            remarks.append(f"The figure {name} failed: {noted_failure(f'The figure {name}', error)}")
            return None
        kind, subject = _kind_and_subject(name)
        return Picture(name, subject, guide.caption(kind), svg)

    glances = [name for name in result.figures if _kind_and_subject(name)[0] == _GLANCE]
    others = [name for name in result.figures if name not in glances]
    glance = picture(glances[0]) if glances else None
    pictures = list(filter(None, map(picture, others[:_MOST_FIGURES])))
    hidden = _constant_columns(run)
    tables = [
        table_of(name, table, guide, hidden, link) for name, table in result.tables.items() if len(table)
    ]
    terms = terms_in(
        [chapter.title, guide.about, *result.findings, *(one.caption for one in pictures)], guide
    )
    left_out = len(others[_MOST_FIGURES:])
    return Section(chapter, opening, result.verdicts, remarks, terms, glance, pictures, left_out, tables)


def _kind_and_subject(figure: str) -> tuple[str, str]:
    """In a run of several parts, a figure's name has that of its part in brackets."""
    kind, _, subject = figure.partition(" (")
    return kind, subject.removesuffix(")")


def _constant_columns(run: Snapshot) -> list[str]:
    """Those that would say the same on every row of every table."""
    return [
        key
        for key in ("condition", "instrument")
        if len({getattr(part, key).name for part in run.whole}) == 1
    ]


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
