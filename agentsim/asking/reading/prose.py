"""Reading free text: a profile, or the answer to an open question."""

import re

from agentsim.asking.reading.text import normalised
from agentsim.asking.reading.thoughts import without_reasoning
from agentsim.model.answers import Missing
from agentsim.model.calls import Sample

# A person may well begin with "I can't", so only an assistant's refusal of the task counts.
_REFUSAL = re.compile(
    r"(?:(?:i'm |i am )?sorry|i apologi[sz]e|unfortunately)\b.{0,30}\bi(?: |'m )"
    r"(?:can|won't|will not|am unable|unable|am not able|not able).{0,12}\b"
    r"(?:help|assist|write|create|generate|produce|provide|fulfil|comply|do that|invent|answer|continue)"
    r"|i(?: cannot| can't| can not| won't| will not| must decline to|(?:'m| am) (?:unable|not able) to) "
    r"(?:help (?:you )?with|assist"
    r"|(?:write|create|generate|produce|provide|fulfill?|answer) (?:th|an? |such)|comply|do that)"
    r"|as an? (?:ai|(?:large )?language model)\b",
    re.I,
)
_PREAMBLE = re.compile(r"\A(?:sure|certainly|of course|okay|here(?:'s|’s| is))\b[^\n]{0,200}:\s*\n", re.I)
_SIGN_OFF = re.compile(
    r"\n(?:let me know if|i hope this|would you like me to|\(?word count)[^\n]{0,200}\Z", re.I
)


def read_prose(sample: Sample) -> tuple[str, Missing | None]:
    """The text without the assistant's own remarks around it, and any problem with it."""
    text = _SIGN_OFF.sub("", _PREAMBLE.sub("", without_reasoning(sample.text).strip())).strip()
    if sample.failed:
        return text, Missing(sample.finish)
    if sample.finish == "refusal" or _REFUSAL.match(normalised(text[:200])):
        return text, Missing.REFUSAL
    if sample.finish != "stop":
        return text, Missing.CUT_OFF if sample.finish == "length" else Missing.FILTERED
    return text, None if text else Missing.EMPTY
