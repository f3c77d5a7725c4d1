"""Reading probabilities: those that a model states, and those of its tokens."""

import math
import re
from collections.abc import Sequence
from typing import TypeAlias

from agentsim.asking.reading.loose_json import Cut, Node, Object, find_json, opens_with_json
from agentsim.asking.reading.options import Options, options_of
from agentsim.asking.reading.reply import read_reply
from agentsim.asking.reading.text import is_refusal, normalised, plain
from agentsim.asking.reading.thoughts import without_reasoning
from agentsim.model.answers import Missing
from agentsim.model.calls import DigitToken
from agentsim.model.options import Offer

Distribution: TypeAlias = list[float] | Missing

_CHANCE = re.compile(r"(\d{0,3}\.?\d{1,20}(?:e-\d\d?)?) ?(%?)")
# How far a stated total may be from 1 and still be rounding.
_SLACK = 0.1


def read_stated(reply: str, size: int, offer: Offer, cut_off: bool) -> list[Distribution]:
    """For each item, a list of probabilities or an object from options to them."""
    visible, options = normalised(without_reasoning(reply)), options_of(offer.labels, offer.numbers)
    if cut_off and not opens_with_json(visible):
        return [Missing.CUT_OFF] * size
    stated: dict[int, Distribution] = {}
    for node in find_json(visible)[0]:
        is_sheet = isinstance(node, Object) and not any(isinstance(value, str) for _, value in node.pairs)
        pairs: list[tuple[str, Node]] = []
        if isinstance(node, Object) and (is_sheet or size > 1):
            pairs = [(key, value) for key, value in node.pairs if not _is_a_remark(key, value)]
        elif size == 1:
            pairs = [("1", node)]
        for key, value in pairs:
            if not re.fullmatch(r"\d{1,9}", key.strip()) or not 1 <= int(key) <= size:
                return [Missing.WRONG_KEYS] * size
            own = _distribution(value, options)
            stated[int(key)] = own if stated.get(int(key), own) == own else Missing.AMBIGUOUS
    if cut_off or stated:
        absent = Missing.CUT_OFF if cut_off else Missing.SKIPPED
    elif not visible.strip():
        absent = Missing.EMPTY
    else:
        absent = Missing.REFUSAL if is_refusal(visible) else Missing.UNREADABLE
    return [stated.get(number, absent) for number in range(1, size + 1)]


def _is_a_remark(key: str, value: Node) -> bool:
    return isinstance(value, str) and not re.search(r"\d", key)


def _distribution(node: Node, options: Options) -> Distribution:
    if isinstance(node, Object):
        texts = [plain(key) for key, _ in node.pairs]
        numbers = [
            int(text) if re.fullmatch(r"-?\d{1,9}", text) else options.number_of(text) for text in texts
        ]
        if len(numbers) != len(options.numbers) or set(numbers) != set(options.numbers):
            return Missing.NO_DISTRIBUTION
        node = [node.pairs[numbers.index(number)][1] for number in options.numbers]
    if isinstance(node, Cut) or (isinstance(node, list) and any(isinstance(value, Cut) for value in node)):
        return Missing.CUT_OFF
    if not isinstance(node, list):
        return Missing.NO_DISTRIBUTION
    matches = [_CHANCE.fullmatch(value) if isinstance(value, str) else None for value in node]
    chances = [float(match[1]) / (100 if match[2] else 1) for match in matches if match]
    if len(chances) == len(matches) == len(options.numbers):
        for whole in (1, 100):
            if abs(sum(chances) / whole - 1) <= _SLACK + 1e-9:
                return [chance / whole for chance in chances]
    return Missing.NO_DISTRIBUTION


def read_tokens(
    reply: str, tokens: Sequence[DigitToken], text: str, offer: Offer, cut_off: bool
) -> Distribution:
    """The alternatives at the token of the answer, which need not be the reply's first number."""

    def answer_of(written: str) -> int | Missing:
        return read_reply(written, [text], offer.labels, cut_off, offer.numbers).answers[0]

    answer = answer_of(reply)
    if isinstance(answer, Missing):
        return answer
    other = offer.numbers[(offer.numbers.index(answer) + 1) % len(offer.numbers)]
    candidates = [token for token in tokens if reply[token.place : token.place + 1] == str(answer)]
    outcomes = [answer_of(f"{reply[: token.place]}{other}{reply[token.place + 1 :]}") for token in candidates]
    # It is the one whose change would change the answer, or else the only one that would spoil it.
    decisive = [token for token, outcome in zip(candidates, outcomes, strict=True) if outcome == other]
    decisive = decisive or [
        token for token, outcome in zip(candidates, outcomes, strict=True) if outcome != answer
    ]
    if len(decisive) != 1:
        return Missing.NO_DISTRIBUTION
    chances = [0.0] * len(offer.numbers)
    for digit, log_chance in decisive[0].alternatives:  # "4" and " 4" are one option
        if digit in offer.numbers:
            chances[offer.numbers.index(digit)] += math.exp(min(log_chance, 0))
    return chances
