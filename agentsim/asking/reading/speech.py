"""Reading what a persona says aloud in a discussion."""

import re

from agentsim.asking.reading.prose import read_prose
from agentsim.model.answers import Missing
from agentsim.model.calls import Sample

_LABEL = re.compile(
    r"[*_#\[ ]{0,6}(?P<name>\w{1,20} ?(?P<letter>[A-Z]+))(?: \(\w{1,20}\))?[*_\]]{0,3} ?[:：][*_ ]*"
)
_QUOTED = re.compile(r'"([^"]*)"?|“([^“”]*)”?')
_WHOLE_SENTENCES = re.compile(r".*(?:[.!?…][\"”')]?(?= |\Z)|[。！？।؟])")


def read_speech(sample: Sample, letter: str, introduction: str) -> tuple[str | None, Missing | None]:
    """The words on one line, and any problem. Of a turn that was cut off, the whole sentences are kept.

    Models copy the transcript's form, so the speaker's own name, as `introduction` has it, is taken off.
    """
    text, problem = read_prose(sample)
    if problem not in (None, Missing.CUT_OFF):
        return None, problem
    text = " ".join(text.split())
    label = _LABEL.match(text)
    if label and label["letter"] == letter and label["name"] in introduction:
        text = text[label.end() :]
    if quoted := _QUOTED.fullmatch(text):
        text = (quoted[1] or quoted[2] or "").strip()
    if problem:
        whole = _WHOLE_SENTENCES.match(text)
        text = whole[0] if whole else ""
    if not re.search(r"\w", text):
        return None, problem or Missing.EMPTY
    return text, problem
