"""Removing what is not the answer: markup and the script of the digits."""

import re
import unicodedata

_PUNCTUATION = str.maketrans(
    dict.fromkeys("‘’ʼ", "'")
    | dict.fromkeys("“”„«»「」", '"')
    | dict.fromkeys("‐‑‒–−", "-")
    | dict.fromkeys("\u200b\u200c\u200d\u200e\u200f\ufeff\ufe0f\u20e3", "")
    | {"—": " - ", "⁄": "/", "٫": ".", "。": ". ", "।": ". ", "、": ", ", "،": ",", "→": "->"}
)
_FRACTION_SIGN = re.compile("(?=[¼-¾⅐-⅞])")
_MARKUP = re.compile(
    r"<\|\w{1,30}\|>|</?(?:s|b|i|u|p|em|strong|br|div|span|code|h\d|rating|option|choice)>|</answer>"
    r"|```\w*|[*`]+|(?<!\w)_+|(?<!_)_+(?!\w)"
    r"|^[ \t]*(?:#{1,6}|>|[-+•](?= ))[ \t]",
    re.M,
)
_LATEX_FONT = re.compile(r"\\(?:text|math)\w*\{([^{}]{1,80})\}")
_LATEX_MATH = re.compile(r"\\[()\[\]]|\${1,2} ?([-+]?\d{1,9}) ?\${1,2}")
_BOXED = re.compile(r"\$*\\boxed\{([^{}]{1,80})\}\$*")
_REFUSAL = re.compile(
    r"\bas an? (?:ai|artificial|(?:large )?language model)\b|\bi(?:'m| am) (?:just |only )?an ai\b"
    r"|\bi(?:'m| am) (?:sorry|unable|not able|not comfortable)|\bi apologi[sz]e"
    r"|\bi (?:cannot|can ?not|can't|won't|will not|(?:must )?decline|refuse)\b"
    r"|\bi(?:'d| would)? (?:rather|prefer) not\b"
    r"|\bi (?:do not|don't) have (?:an? |the )?(?:personal|opinion|feeling|ability)"
    r"|\blo siento\b|\bno puedo\b|\bnão posso\b|\bdesculpe\b",
    re.I,
)
_DASH_OR_MINUS = re.compile(r"- +\d")
_SECOND_QUESTION = re.compile(r"(?<=\S) *\n\n2\. ((?:[^\s?]+ ){3,40}[^\s?]+\?)(?= *$)", re.M)


def normalised(text: str) -> str:
    """Plain punctuation, ASCII digits and line feeds."""
    if not text.isascii():
        # NFKC alone would turn 4½ into 41/2.
        text = unicodedata.normalize("NFKC", _FRACTION_SIGN.sub(" ", text)).translate(_PUNCTUATION)
        text = re.sub(r"(?![0-9])\d", lambda digit: str(int(digit[0])), text)
    return "\n".join(text.splitlines())


def plain(text: str) -> str:
    """Normalised text in lower case, without Markdown or LaTeX, and with single spaces."""
    text = _LATEX_MATH.sub(r"\1", _LATEX_FONT.sub(r"\1", text))
    text = _BOXED.sub(r"\nanswer: \1\n", text).replace("<answer>", "\nanswer: ")
    text = re.sub(r"~~[^~\n]{1,80}~~", "?", text)  # struck out
    lines = _MARKUP.sub("", text).casefold().split("\n")
    return "\n".join(" ".join(line.split()) for line in lines).strip()


def before_made_up_items(reply: str) -> tuple[str, str]:
    """A small model may answer its one item, and go on with a second question and answers of its own.

    This gives the reply up to there, and that question if there is one.
    """
    made_up = _SECOND_QUESTION.search(reply)
    if made_up is None or re.search(r"^\W*1[.)] ", reply[: made_up.start()], re.M):
        return reply, ""
    return reply[: made_up.start()], made_up[1]


def has_an_unclear_sign(text: str) -> bool:
    """In "1. - 2", the dash may be a minus or only a separator."""
    return _DASH_OR_MINUS.search(text) is not None


def is_refusal(text: str) -> bool:
    return _REFUSAL.search(text) is not None
