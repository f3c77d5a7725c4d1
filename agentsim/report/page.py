"""The HTML page. It holds all that it shows, and its policy forbids any other script or request."""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from agentsim.analysis import Snapshot
from agentsim.analysis.measures.pairing import profile_words
from agentsim.analysis.measures.traits import planted_caveat
from agentsim.errors import InputError, listing
from agentsim.report.analysis_methods import analyses_section
from agentsim.report.browser import Browser
from agentsim.report.chapters import Chapter, chapters_of, plan_of
from agentsim.report.guide import guide_to_conditions, terms_in
from agentsim.report.methods import FOR_THE_AUTHOR, Section, as_markdown, methods_of
from agentsim.report.overview import cards_of, scorecard_of
from agentsim.report.picture import picture_of
from agentsim.report.sections import Picture, inline_svg, section_of
from agentsim.report.tables import table_of
from agentsim.report.transcripts import transcripts_of
from agentsim.report.wording import Wording
from agentsim.results.status import Status, status_of
from agentsim.store.reader import open_reader
from agentsim.util.text import counted

_FOLDER = Path(__file__).with_name("web")
_SCRIPTS = ("common.js", "tables.js", "saving.js", "printing.js", "record.js", "personas.js")


class Report:
    """A run and the analyses to apply to it. `options` holds each analysis's own, by its name."""

    def __init__(
        self, path: Path, human: Path | None, basis: str | None, options: Mapping[str, Mapping[str, Any]]
    ) -> None:
        self.plan = plan_of(options, human, basis)
        with open_reader(path) as store:
            if store.conversations() and not store.names():
                raise InputError(f"{path} holds only conversations, and no answers; export its table turns")
            self.run, self.status = Snapshot.of(store, path), status_of(store)
            self.collection, self.browser = methods_of(store, self.status), Browser(self.run.whole, store)
            self.transcripts = transcripts_of(store, self.browser.link)
        # A basis that the run lacks is refused once, and not by each analysis.
        self.run.select(None, None, basis or "draws")
        self.human, self.basis, self.say = human, basis, Wording.of(self.run.whole)

    def _in_order(self, chapters: Iterable[Chapter]) -> list[Chapter]:
        names = [analysis.name for analysis, _ in self.plan]
        return sorted(chapters, key=lambda chapter: names.index(chapter.name))

    def _methods(self, chapters: list[Chapter]) -> list[Section]:
        return [*self.collection, analyses_section(chapters, self.say), FOR_THE_AUTHOR]

    def markdown(self) -> str:
        return as_markdown(self._methods(self._in_order(chapters_of(self.run, self.plan))))

    def html(self) -> str:
        run, status, link = self.run, self.status, self.browser.link
        labels, hidden = [run.label(part) for part in run.whole], _constant(run)
        chapters, sections = [], {}
        for chapter in chapters_of(run, self.plan):
            chapters.append(chapter)
            if chapter.result:
                sections[chapter.name] = section_of(chapter, labels, hidden, link, self.say)
        chapters = self._in_order(chapters)

        methods = self._methods(chapters)
        cards, scorecard = cards_of(run, chapters), scorecard_of(run, chapters)
        words = [chapter.title for chapter, _ in scorecard]
        if len(run.whole) == 1:  # only then is there room for each answer
            words += [mark.answer for _, (mark,) in scorecard]
        picture = None
        if drawn := picture_of(run, cards, self.human):
            picture = Picture("scores", "", drawn[1], inline_svg(drawn[0], self.say))
        script = "".join((_FOLDER / name).read_text(encoding="utf-8") for name in _SCRIPTS)
        data = json.dumps(self.browser.data, separators=(",", ":"), ensure_ascii=False)

        environment = Environment(
            loader=FileSystemLoader(_FOLDER),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {"say": self.say, "listing": listing, "counted": counted}
        return environment.get_template("page.html.j2").render(
            title=run.path.name,
            status=status,
            answered=sum(tally.answered for tally in status.tallies),
            expected=sum(tally.expected - tally.missing["not_shown"] for tally in status.tallies),
            basis=self.basis,
            planted=planted_caveat(run.parts),
            cards=cards,
            labels=labels,
            scorecard=scorecard,
            scorecard_terms=terms_in(words, guide_to_conditions()),
            picture=picture,
            design=_design(run),
            conditions_guide=guide_to_conditions(),
            conditions=table_of("conditions", _conditions(run, status), guide_to_conditions(), (), link),
            sections=[sections[chapter.name] for chapter in chapters if chapter.result],
            not_made=[chapter for chapter in chapters if not chapter.result],
            transcripts=self.transcripts,
            methods=methods,
            markdown=base64.b64encode(as_markdown(methods).encode()).decode(),
            # No text can end the script element, or open a comment in it, without a "<".
            data=Markup(data.replace("<", "\\u003c")),
            style=Markup((_FOLDER / "page.css").read_text(encoding="utf-8")),
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )


def _design(run: Snapshot) -> str:
    personas = len({persona.id for part in run.whole for persona in part.personas})
    items = {part.instrument.name: len(part.instrument.items) for part in run.whole}
    conditions = len({part.condition.name for part in run.whole})
    return (
        f"The run has {counted(personas, 'persona')}, {counted(sum(items.values()), 'item')} "
        f"and {counted(conditions, 'condition')}."
    )


def _constant(run: Snapshot) -> list[str]:
    """The columns that would say the same on every row of every table."""
    return [
        key
        for key in ("condition", "instrument")
        if len({getattr(part, key).name for part in run.whole}) == 1
    ]


def _conditions(run: Snapshot, status: Status) -> pd.DataFrame:
    rows = []
    for part, tally in zip(run.whole, status.tallies, strict=True):
        condition = part.condition
        row: dict[str, Any] = {
            "condition": condition.name,
            "instrument": part.instrument.name,
            "personas": tally.personas,
            "repeats": tally.repeats,
        }
        row["profile_words"] = round(profile_words(part))
        if simulated := part.simulated:
            row |= {"prompt": simulated.template.name, "model": simulated.model.name}
            row["temperature"] = simulated.model.settings.get("temperature")
            for name in ("method", "items_per_request", "option_order", "item_order"):
                row[name] = getattr(simulated.asking, name)
        rows.append(
            row
            | {
                "missing": tally.missing.total() - tally.missing["not_shown"],
                "asked_again": tally.asked_again,
            }
        )
    table = pd.DataFrame(rows)
    # The methods record has these; here they matter only where conditions differ in them.
    details = ("temperature", "method", "items_per_request", "option_order", "item_order", "model")
    return table.drop(
        columns=[name for name in details if name in table and table[name].nunique(dropna=False) == 1]
    )
