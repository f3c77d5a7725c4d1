"""Keeping a run within its budget.

Before a call is sent, its worst case is set aside: a high estimate of its prompt, and a cap on its
reply that is sent with it. The cap is several times the longest reply so far, reasoning included,
so it rarely cuts one short; when it does, the next cap is larger.

The worst case is in the run file before the call leaves, and only a reply that reports its usage takes it
out again. So whatever is abandoned, lost or killed still counts when the run is resumed.
"""

import json
import logging
import math
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import Field

from agentsim.backends import Abilities
from agentsim.errors import RunStopped
from agentsim.model.calls import Call, Chat, Reply, Usage
from agentsim.store.writer import Writer
from agentsim.util.settings import Settings

log = logging.getLogger(__name__)

_HEADROOM = 4
_LEAST_HEADROOM = 1.25
# Until a reply has shown how much the model reasons, calls go one at a time under this cap.
FIRST_CAP = 16_384
# It may take no more of what is left, since it is charged in full if the server reports no usage.
_FIRST_SHARE = 1 / 8
_FIRST_TOKENS_PER_BYTE = 0.5
# Anthropic charges this much more for a prefix that it writes to its cache.
_CACHE_WRITE = 1.25


class Budget(Settings):
    """The most that a run file may have cost, over all the times that it is resumed."""

    usd: float | None = Field(None, gt=0)
    tokens: int | None = Field(None, gt=0)


class BudgetReached(RunStopped):
    pass


@dataclass
class Account:
    """One limit, in dollars or tokens, with what is spent and what is set aside."""

    description: str
    limit: float
    spent: float
    in_dollars: bool
    held: float = 0.0


class _Hold(NamedTuple):
    """A call's worst case, and its row in the run file."""

    condition: str
    worst: Usage
    row: int | None


class Ledger:
    def __init__(
        self,
        accounts: list[Account],
        store: Writer,
        abilities: Abilities,
        longest_reply: int | None,
        max_tokens: int | None,
    ) -> None:
        self._accounts, self._store, self._abilities = accounts, store, abilities
        self._longest = longest_reply
        self._max_tokens = max_tokens or math.inf
        self._tokens_per_byte: float | None = None
        self._caps_hold = True
        self._held: dict[bytes, _Hold] = {}

    def _usd(self, usage: Usage) -> float:
        return self._abilities.price.of(usage) if self._abilities.price else 0

    def _charge(self, account: Account, usage: Usage) -> float:
        return self._usd(usage) if account.in_dollars else usage.input + usage.output

    def do_without_caps(self) -> None:
        if self._caps_hold:
            self._caps_hold = False
            log.warning(
                "The server does not keep to a token cap, so near the budget requests go one at a time. "
                "A reply that is far longer than any before it could still exceed the budget."
            )

    def reserve(self, call: Call, condition: str) -> int | None:
        """Set the call's worst case aside. Gives its cap, or None if it must wait for those in flight."""
        if self._held and self._longest is None:
            return None
        rate = _FIRST_TOKENS_PER_BYTE if self._tokens_per_byte is None else self._tokens_per_byte
        prompt = math.ceil(_size(call) * rate * (_CACHE_WRITE if call.cache_prefix else 1)) + 16
        rooms = {
            account.description: self._room(account, prompt, len(call.keys)) for account in self._accounts
        }
        tightest = min(self._accounts, key=lambda account: rooms[account.description])
        room = rooms[tightest.description]
        least, wanted = self._caps(call, room)
        if wanted > room and self._held:
            return None
        if least > room:
            raise _reached(tightest)
        cap = int(min(wanted, room))
        worst = Usage(prompt, cap * len(call.keys))
        # A later run reserves again what it collects from a batch.
        row = None if self._abilities.outlives_run else self._write(condition, worst)
        self._held[call.keys[0]] = _Hold(condition, worst, row)
        for account in self._accounts:
            account.held += self._charge(account, worst)
        return cap

    def _room(self, account: Account, prompt: int, samples: int) -> float:
        """How many tokens each sample's reply could have."""
        left = account.limit - account.spent - account.held - self._charge(account, Usage(prompt))
        if each := self._charge(account, Usage(0, samples)):
            return left / each
        return math.copysign(math.inf, left)

    def _caps(self, call: Call, room: float) -> tuple[float, float]:
        """The least cap with which the call is worth sending, and the one that it gets if there is room."""
        usual = max(self._longest or 0, call.request.reply_tokens)
        thinking = self._abilities.thinking_tokens + call.request.reply_tokens
        least = max(_LEAST_HEADROOM * usual, thinking)
        wanted = max(_HEADROOM * usual, least)
        if not self._caps_hold:
            least, wanted = wanted, max(wanted, FIRST_CAP)
        elif self._longest is None:
            wanted = max(wanted, min(FIRST_CAP, _FIRST_SHARE * room))
        return min(least, self._max_tokens), min(wanted, self._max_tokens)

    def _write(self, condition: str, usage: Usage) -> int:
        return self._store.add_unreported(condition, usage.input + usage.output, self._usd(usage))

    def _charge_unreported(self, condition: str, usage: Usage) -> None:
        self._write(condition, usage)
        for account in self._accounts:
            account.spent += self._charge(account, usage)

    def lose(self, call: Call) -> None:
        """Charge a try whose reply never came. The call keeps its hold for the next, if that still fits."""
        condition, worst, _ = self._held[call.keys[0]]
        self._charge_unreported(condition, worst)
        self._store.commit()
        for account in self._accounts:
            if account.spent + account.held > account.limit:
                raise _reached(account)

    def settle(self, call: Call, reply: Reply | None) -> None:
        condition, worst, row = self._held.pop(call.keys[0])
        if row is not None:
            self._store.drop_unreported(row)
        for account in self._accounts:
            account.held -= self._charge(account, worst)
            if reply and account.in_dollars:
                account.spent += reply.usd or 0
            elif reply:
                account.spent += self._charge(account, reply.usage)
        if not reply or not reply.usage.input:
            return
        usage, cap = reply.usage, worst.output // len(call.keys)
        longest = usage.output // len(reply.samples)
        if usage.estimated and self._abilities.hides_tokens:
            unseen_input = max(0, _bytes(call) // 3 - usage.input)
            unseen_output = max(0, cap * len(reply.samples) - usage.output)
            self._charge_unreported(condition, Usage(unseen_input, unseen_output))
            if any(sample.finish == "length" for sample in reply.samples):
                longest = cap
        else:
            self._tokens_per_byte = max(self._tokens_per_byte or 0, 1.2 * usage.input / _size(call))
            if longest > _LEAST_HEADROOM * cap:
                self.do_without_caps()
        self._longest = max(self._longest or 1, longest)


def _reached(account: Account) -> BudgetReached:
    spent = f"${account.spent:,.4f}" if account.in_dollars else f"{account.spent:,.0f}"
    return BudgetReached(
        f"{account.description} leaves no room for another request ({spent} spent); "
        "raise it, then run again to resume"
    )


def _bytes(call: Call) -> int:
    if isinstance(call.request, Chat):
        return sum(len(message["content"].encode()) for message in call.request.messages)
    return call.request.characters + 40 * len(call.request.prompts)


def _size(call: Call) -> int:
    """Some providers bill the schema as part of the prompt."""
    if isinstance(call.request, Chat) and call.use_schema:
        return _bytes(call) + len(json.dumps(call.request.schema))
    return _bytes(call)
