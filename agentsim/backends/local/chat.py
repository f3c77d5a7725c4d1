"""Messages as the text that a model's own chat template makes of them."""

import re
from datetime import datetime
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from agentsim.model.calls import Messages

# Some templates put in today's date, by one of two names, and a study would then vary by day.
_FIXED_DATE = {
    "date_string": "1 Jan 2025",
    "date_parts": {f"%{code}": datetime(2025, 1, 1).strftime(f"%{code}") for code in "aAbBdHIjmMpSyY"}
    | {"%-d": "1", "%-m": "1", "%e": " 1", "%F": "2025-01-01", "%T": "00:00:00"},
}
# A macro, since transformers passes no function to a template.
_FIXED_CLOCK = (
    "{% macro strftime_now(format) %}{% set date = namespace(text=format) %}"
    "{% for code, part in date_parts.items() %}{% set date.text = date.text.replace(code, part) %}"
    "{% endfor %}{{ date.text }}{% endmacro %}\n"
)
# How templates open a block of thought, each with what closes it.
_THOUGHTS = {
    "<think>": "\n</think>\n\n",
    "<thinking>": "\n</thinking>\n\n",
    "<thought>": "\n</thought>\n\n",
    "<reasoning>": "\n</reasoning>\n\n",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|end|><|start|>assistant<|channel|>final<|message|>",
}
_FINAL_CHANNEL = "<|channel|>final<|message|>"
_MARKER = "a line that stands out"


class ChatTemplate:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._source = _FIXED_CLOCK + tokenizer.get_chat_template()

    def prompt(self, messages: Messages, prefill: str) -> str:
        """The conversation up to the first words of the reply, outside any block of thought."""
        inert = [{**m, "content": self._special.sub(_broken, m["content"])} for m in messages]
        if inert[0]["role"] == "system" and not self._takes_system:
            system, user, *rest = inert
            inert = [{**user, "content": f"{system['content']}\n\n{user['content']}"}, *rest]
        return self._rendered(inert) + self._end_of_thought + prefill

    def _rendered(self, messages: Messages, begins_a_reply: bool = True) -> str:
        text: str = self._tokenizer.apply_chat_template(
            messages,
            tokenize=False,
            add_generation_prompt=begins_a_reply,
            enable_thinking=False,
            chat_template=self._source,
            **_FIXED_DATE,
        )
        return text

    @cached_property
    def _end_of_thought(self) -> str:
        """What must follow the template's opening of a reply before the answer itself can begin."""
        question = [{"role": "user", "content": _MARKER}]
        opening = self._rendered(question).rpartition(_MARKER)[2]
        for start, end in _THOUGHTS.items():
            if start in opening and end.strip() not in opening.rpartition(start)[2]:
                return end
        # A model with channels is left to choose one, and would choose that of its thoughts.
        finished = self._rendered([*question, {"role": "assistant", "content": "?"}], begins_a_reply=False)
        return _FINAL_CHANNEL if opening + _FINAL_CHANNEL in finished else ""

    @cached_property
    def _takes_system(self) -> bool:
        try:
            return _MARKER in self._rendered(
                [{"role": "system", "content": _MARKER}, {"role": "user", "content": "?"}]
            )
        except TemplateError:
            return False

    @cached_property
    def _special(self) -> re.Pattern[str]:
        tokens = [t.content for t in self._tokenizer.added_tokens_decoder.values() if t.special]
        return re.compile("|".join(map(re.escape, tokens)) or "(?!)")


def _broken(token: re.Match[str]) -> str:
    """A control token in a user's text, split so that the model reads it as text."""
    return f"{token[0][0]}\u200b{token[0][1:]}"
