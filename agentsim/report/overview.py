"""The first screen: each condition's verdict, and a scorecard of checks by condition."""

from dataclasses import dataclass

from agentsim.analysis import Finding, Snapshot
from agentsim.report.chapters import Chapter

_WORST_FIRST = ("fail", "unclear", "pass")


@dataclass(frozen=True)
class Card:
    """A verdict and its advice, with all the conditions that have them."""

    outcome: str
    word: str
    meaning: str
    use_for: str
    not_for: str
    try_next: str
    labels: list[str]


@dataclass(frozen=True)
class Mark:
    """The outcome is `none` where the check was not made. `span` counts the columns that it covers."""

    outcome: str
    answer: str = ""
    span: int = 1


Scorecard = list[tuple[Chapter, list[Mark]]]


def cards_of(run: Snapshot, chapters: list[Chapter]) -> list[Card]:
    result = next((chapter.result for chapter in chapters if chapter.name == "verdict"), None)
    if result is None:
        return []
    labels = {(part.condition.name, part.instrument.name): run.label(part) for part in run.whole}
    findings = {(finding.condition, finding.instrument): finding for finding in result.verdicts}
    alike: dict[tuple[str, str, str, str, str, str], list[str]] = {}
    for row in result.tables["verdict"].to_dict("records"):
        part = row["condition"], row["instrument"]
        word, _, meaning = findings[part].answer.partition(": ")
        advice = row["use_for"], row["not_for"], row["try_next"]
        alike.setdefault((findings[part].outcome, word, meaning, *advice), []).append(labels[part])
    return [Card(*words, own) for words, own in alike.items()]


def scorecard_of(run: Snapshot, chapters: list[Chapter]) -> Scorecard:
    """A row for each check that was made, with a mark for each part of the run."""
    if len(run.whole) == 1:  # its card says it all
        chapters = [chapter for chapter in chapters if chapter.name != "verdict"]
    return [
        (chapter, _marks(run, chapter.result.verdicts))
        for chapter in chapters
        if chapter.result and chapter.result.verdicts and chapter.guide.is_a_check
    ]


def scorecard_words(scorecard: Scorecard, run: Snapshot) -> list[str]:
    """What the page prints of it. There is room for each answer only where the run has one part."""
    words = [chapter.title for chapter, _ in scorecard]
    if len(run.whole) == 1:
        words += [mark.answer for _, (mark,) in scorecard]
    return words


def _marks(run: Snapshot, verdicts: list[Finding]) -> list[Mark]:
    def on_all_conditions(instrument: str) -> list[Finding]:
        return [one for one in verdicts if one.condition is None and one.instrument in (None, instrument)]

    instruments = {part.instrument.name for part in run.whole}
    if len(instruments) == 1 and all(one.condition is None for one in verdicts):
        return [_worst(verdicts, len(run.whole))]
    marks = []
    for part in run.whole:
        condition, instrument = part.condition.name, part.instrument.name
        own = [one for one in verdicts if one.condition == condition and one.instrument in (None, instrument)]
        marks.append(_worst(own or on_all_conditions(instrument)))
    return marks


def _worst(verdicts: list[Finding], span: int = 1) -> Mark:
    if not verdicts:
        return Mark("none")
    worst = min(verdicts, key=lambda verdict: _WORST_FIRST.index(verdict.outcome))
    return Mark(worst.outcome, worst.answer, span)
