"""The HTML page. It holds all that it shows, and its policy forbids any other script or request."""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from agentsim.analysis import Snapshot
from agentsim.analysis.measures.traits import planted_caveat
from agentsim.errors import InputError, listing
from agentsim.report.analysis_methods import analyses_topic
from agentsim.report.browser import Browser
from agentsim.report.chapters import Chapter, chapters_of, in_order, plan_of
from agentsim.report.conditions import conditions_table, size_of
from agentsim.report.facts import Topic
from agentsim.report.guide import guide_to_conditions, terms_in
from agentsim.report.methods import FOR_THE_AUTHOR, as_markdown, methods_of
from agentsim.report.overview import Card, cards_of, scorecard_of, scorecard_words
from agentsim.report.picture import picture_of
from agentsim.report.sections import Picture, Section, inline_svg, section_of
from agentsim.report.tables import table_of
from agentsim.report.transcripts import transcripts_of
from agentsim.report.wording import Wording
from agentsim.results.status import Status, status_of
from agentsim.store.reader import Reader, open_reader
from agentsim.util.text import counted

_FOLDER = Path(__file__).with_name("web")
_SCRIPTS = ("common.js", "tables.js", "saving.js", "printing.js", "record.js", "personas.js")


@dataclass(frozen=True)
class _Subject:
    """What both forms of the report need of a run, as it was at one moment."""

    run: Snapshot
    status: Status
    collection: list[Topic]
    say: Wording

    @classmethod
    def of(cls, store: Reader, path: Path, basis: str | None) -> Self:
        if store.conversations() and not store.names():
            raise InputError(f"{path} holds only conversations, and no answers; export its table turns")
        run, status = Snapshot.of(store, path), status_of(store)
        # A basis that the run lacks is refused once, and not by each analysis.
        run.select(None, None, basis or "draws")
        return cls(run, status, methods_of(store, status), Wording.of(run.whole))

    def methods(self, chapters: list[Chapter]) -> list[Topic]:
        return [*self.collection, analyses_topic(chapters, self.say), FOR_THE_AUTHOR]


class Report:
    """A run and the analyses to apply to it. `options` holds each analysis's own, by its name."""

    def __init__(
        self, path: Path, human: Path | None, basis: str | None, options: Mapping[str, Mapping[str, Any]]
    ) -> None:
        self._path, self._human, self._basis = path, human, basis
        self._plan = plan_of(options, human, basis)

    def markdown(self) -> str:
        with open_reader(self._path) as store:
            subject = _Subject.of(store, self._path, self._basis)
        return as_markdown(subject.methods(in_order(chapters_of(subject.run, self._plan), self._plan)))

    def html(self) -> str:
        with open_reader(self._path) as store:
            subject = _Subject.of(store, self._path, self._basis)
            browser = Browser(subject.run.whole, store)
            transcripts = transcripts_of(store, browser.link)
        run, status, say = subject.run, subject.status, subject.say

        chapters, drawn = [], {}
        for chapter in chapters_of(run, self._plan):
            chapters.append(chapter)
            if chapter.result:
                drawn[chapter.name] = section_of(chapter, run, browser.link, say)
        chapters = in_order(chapters, self._plan)
        sections = [drawn[chapter.name] for chapter in chapters if chapter.result]

        guide, methods = guide_to_conditions(), subject.methods(chapters)
        cards, scorecard = cards_of(run, chapters), scorecard_of(run, chapters)
        return _rendered(
            say,
            browser.data,
            title=run.path.name,
            status=status,
            answered=sum(tally.answered for tally in status.tallies),
            expected=sum(tally.expected - tally.missing["not_shown"] for tally in status.tallies),
            basis=self._basis,
            planted=planted_caveat(run.parts),
            cards=cards,
            labels=[run.label(part) for part in run.whole],
            scorecard=scorecard,
            scorecard_terms=terms_in(scorecard_words(scorecard, run), guide),
            picture=self._first_picture(sections, subject, cards),
            size=size_of(run),
            conditions_guide=guide,
            conditions=table_of("conditions", conditions_table(run, status), guide, (), browser.link),
            sections=sections,
            not_made=[chapter for chapter in chapters if not chapter.result],
            transcripts=transcripts,
            methods=methods,
            markdown=base64.b64encode(as_markdown(methods).encode()).decode(),
        )

    def _first_picture(
        self, sections: Iterable[Section], subject: _Subject, cards: list[Card]
    ) -> Picture | None:
        """The one that an analysis offers, as `effects` does, or else the spread of the scores."""
        if offered := next((section.glance for section in sections if section.glance), None):
            return offered
        if drawn := picture_of(subject.run, cards, self._human):
            figure, caption = drawn
            return Picture("scores", "", caption, inline_svg(figure, subject.say))
        return None


def _rendered(say: Wording, data: Mapping[str, Any], /, **content: Any) -> str:
    """The template with its content, its style, its script, and the data that the script shows."""
    environment = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"say": say, "listing": listing, "counted": counted}
    script = "".join((_FOLDER / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    packed = json.dumps(data, separators=(",", ":"), ensure_ascii=False)
    return environment.get_template("page.html.j2").render(
        content,
        # No text can end the script element, or open a comment in it, without a "<".
        data=Markup(packed.replace("<", "\\u003c")),
        style=Markup((_FOLDER / "page.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
