"""Keeping a run within its budget.

Before a call is sent, its worst case is set aside: a high estimate of its prompt, and a cap on its
reply that is sent with it. The cap is several times the longest reply so far, reasoning included,
so it rarely cuts one short; when it does, the next cap is larger.
"""

import json
import math
from dataclasses import dataclass

from pydantic import Field

from agentsim.backends import Price
from agentsim.errors import RunStopped
from agentsim.model.calls import Call, Chat, Reply, Usage
from agentsim.util.settings import Settings

_HEADROOM = 4
_LEAST_HEADROOM = 1.25
# Until a reply has shown how much the model reasons, calls go one at a time under this cap.
_FIRST_CAP = 16_384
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


class Ledger:
    def __init__(
        self, accounts: list[Account], price: Price | None, longest_reply: int | None, max_tokens: int | None
    ) -> None:
        self._accounts = accounts
        self._price = price
        self._longest = longest_reply
        self._max_tokens = max_tokens or math.inf
        self._tokens_per_byte: float | None = None
        self._held: dict[bytes, Usage] = {}

    def _charge(self, account: Account, usage: Usage) -> float:
        if account.in_dollars:
            assert self._price
            return self._price.of(usage)
        return usage.input + usage.output

    def reserve(self, call: Call) -> Call | None:
        """The call with its cap, or None if it must wait for those in flight."""
        if self._held and self._longest is None:
            return None
        rate = _FIRST_TOKENS_PER_BYTE if self._tokens_per_byte is None else self._tokens_per_byte
        prompt = math.ceil(_size(call) * rate * (_CACHE_WRITE if call.cache_prefix else 1)) + 16
        usual = max(self._longest or 0, call.request.reply_tokens)
        cap = min(self._max_tokens, max(_HEADROOM * usual, 0 if self._longest else _FIRST_CAP))
        for account in self._accounts:
            left = account.limit - account.spent - account.held - self._charge(account, Usage(prompt))
            each = self._charge(account, Usage(0, len(call.keys)))
            if cap * each > left:
                if self._held:
                    return None
                cap = left / each if each else 0
                if cap < min(self._max_tokens, _LEAST_HEADROOM * usual):
                    spent = f"${account.spent:,.4f}" if account.in_dollars else f"{account.spent:,.0f}"
                    raise BudgetReached(
                        f"{account.description} leaves no room for another request ({spent} spent); "
                        "raise it, then run again to resume"
                    )
        worst = self._held[call.keys[0]] = Usage(prompt, int(cap) * len(call.keys))
        for account in self._accounts:
            account.held += self._charge(account, worst)
        return call._replace(max_tokens=int(cap)) if isinstance(call.request, Chat) else call

    def settle(self, call: Call, reply: Reply | None) -> None:
        worst = self._held.pop(call.keys[0])
        for account in self._accounts:
            account.held -= self._charge(account, worst)
            if reply:
                account.spent += (
                    (reply.usd or 0) if account.in_dollars else self._charge(account, reply.usage)
                )
        if reply and reply.usage.input:
            self._longest = max(self._longest or 1, reply.usage.output // len(reply.samples))
            rate = 1.2 * reply.usage.input / _size(call)
            self._tokens_per_byte = max(self._tokens_per_byte or 0, rate)


def _size(call: Call) -> int:
    if isinstance(call.request, Chat):
        schema = len(json.dumps(call.request.schema)) if call.use_schema else 0
        return sum(len(message["content"].encode()) for message in call.request.messages) + schema
    return call.request.characters + 40 * len(call.request.prompts)
