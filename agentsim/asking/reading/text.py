"""Removing what is not the answer: reasoning blocks, markup and the script of the digits."""

import re
import unicodedata

_THOUGHT = r"(?:think|thinking|thought|reasoning|reflection|scratchpad|analysis)"
_THOUGHT_END = re.compile(rf"</{_THOUGHT}>|\[/think\]|◁/think▷|<\|channel\|>final", re.I)
_THOUGHT_START = re.compile(rf"<{_THOUGHT}>|\[think\]|◁think▷|<\|channel\|>analysis", re.I)
_PUNCTUATION = str.maketrans(
    dict.fromkeys("‘’ʼ", "'")
    | dict.fromkeys("“”„«»「」", '"')
    | dict.fromkeys("‐‑‒–−", "-")
    | dict.fromkeys("\u200b\u200c\u200d\u200e\u200f\ufeff\ufe0f\u20e3", "")
    | {"—": " - ", "⁄": "/", "٫": ".", "。": ". ", "।": ". ", "、": ", ", "،": ",", "→": "->"}
)
_FRACTION_SIGN = re.compile("(?=[¼-¾⅐-⅞])")
_MARKUP = re.compile(
    r"<\|\w{1,30}\|>|</?(?:s|b|i|p|em|strong|br)>|</answer>|```\w*|[*`]+|(?<!\w)_+|(?<!_)_+(?!\w)"
    r"|^[ \t]*(?:#{1,6}|>|[-+•](?= ))[ \t]",
    re.M,
)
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


def without_reasoning(reply: str) -> str:
    """What follows the last reasoning block. A block that never closes runs to the end."""
    return _THOUGHT_START.split(_THOUGHT_END.split(reply)[-1], maxsplit=1)[0]


def normalised(text: str) -> str:
    """Plain punctuation, ASCII digits and line feeds."""
    if not text.isascii():
        # NFKC alone would turn 4½ into 41/2.
        text = unicodedata.normalize("NFKC", _FRACTION_SIGN.sub(" ", text)).translate(_PUNCTUATION)
        text = re.sub(r"(?![0-9])\d", lambda digit: str(int(digit[0])), text)
    return "\n".join(text.splitlines())


def plain(text: str) -> str:
    """Normalised text in lower case, without Markdown, and with single spaces."""
    text = _BOXED.sub(r"\nanswer: \1\n", text).replace("<answer>", "\nanswer: ")
    text = re.sub(r"~~[^~\n]{1,80}~~", "?", text)  # struck out
    lines = _MARKUP.sub("", text).casefold().split("\n")
    return "\n".join(" ".join(line.split()) for line in lines).strip()


def is_refusal(text: str) -> bool:
    return _REFUSAL.search(text) is not None
