"""The part of the methods record that says how the answers were analysed."""

from pathlib import Path
from typing import Any

from agentsim.analysis.embedding import embedder_name
from agentsim.report.chapters import Chapter
from agentsim.report.facts import Topic
from agentsim.report.wording import Wording

_THROUGHOUT = (
    "Each condition and instrument was analysed apart. Intervals are 95% and tests are at the 5% level, "
    "unless stated. Random draws derive from the study's seed. An option that is not listed was left to "
    "the analysis."
)


def analyses_topic(chapters: list[Chapter], say: Wording) -> Topic:
    facts = [("Throughout", _THROUGHOUT)]
    facts += [(chapter.name, _method(chapter, say)) for chapter in chapters if chapter.result]
    reasons = [
        f"{chapter.name} needs {say(chapter.need)}" if chapter.need else f"{chapter.name} failed"
        for chapter in chapters
        if not chapter.result
    ]
    if reasons:
        facts.append(("Not made", f"{'; '.join(reasons)}."))
    return Topic("Analyses", facts)


def _method(chapter: Chapter, say: Wording) -> str:
    sentences = [say(chapter.guide.about)]
    options = chapter.analysis.options(**chapter.options)
    if settings := [f"{name} = {_shown(name, value)}" for name, value in options if value is not None]:
        sentences.append(f"Options: {'; '.join(settings)}.")
    if chapter.result and chapter.result.basis == "expected":
        sentences.append("It used the expected values of the stored probabilities.")
    if citations := chapter.guide.citations():
        sentences.append(f"After {'; '.join(citations)}.")
    return " ".join(sentences).strip()


def _shown(name: str, value: Any) -> str:
    """The record is handed on, so it names no folder and holds no backend's key."""
    if name == "embedder":
        return embedder_name(value)
    if isinstance(value, Path) or (isinstance(value, str) and Path(value).is_absolute()):
        return Path(value).name
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if isinstance(value, str | int | float):
        return str(value)
    return f"your {type(value).__name__}"
