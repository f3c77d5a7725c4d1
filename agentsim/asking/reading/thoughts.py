"""Telling what a model thought from what it said."""

import re

_TAG = r"(?:\w+:)?(?:think|thinking|thoughts?|reasoning|reflection|scratchpad|analysis)"
# A server that drops control tokens leaves just the names of the channels: "analysis...assistantfinal".
_START = re.compile(
    rf"<{_TAG}(?: [^<>\n]{{0,80}})?>|\[think\]|◁think▷|<\|(?:start_thinking|begin_of_thought)\|>"
    r"|<\|channel\|> ?(?:analysis|commentary)|<\|channel>|<unused94>"
    r"|\A\s*(?-i:thought\n|analysis(?=[A-Z\n]))|\A\s*(?:here is my )?(?:thought|thinking) process:",
    re.I,
)
_END = re.compile(
    rf"</{_TAG}>|\[/think\]|◁/think▷|<\|(?:end_thinking|end_of_thought)\|>"
    r"|<\|channel\|> ?final(?:[^\n]{0,40}?<\|message\|>)?|assistantfinal|<channel\|>|<unused95>"
    r"|^here is my response:",
    re.I | re.M,
)
_CONTROL = re.compile(
    r"<\|start\|>assistant|<\|\w{1,30}\|>|<(?:end_of_turn|turn\||eos)>|\A\s*<response>|</response>\s*\Z"
)


def without_reasoning(reply: str) -> str:
    """What follows the last block of thought. A block that never closes runs to the end."""
    return _CONTROL.sub("", _START.split(_END.split(reply)[-1], maxsplit=1)[0])


def has_reasoning(reply: str) -> bool:
    """Whether the reply holds a thought. Models that are told not to think still write an empty block."""
    *thoughts, said = _END.split(reply)
    thoughts += _START.split(said, maxsplit=1)[1:]
    words = (_CONTROL.sub("", _START.sub("", thought)).strip() for thought in thoughts)
    return any(own not in ("", "thought") for own in words)
