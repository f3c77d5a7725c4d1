"""The engine's own parameters, such as `n`, seeds and schemas: used until a server shows that it cannot."""

import logging
import math
import re
from collections.abc import Iterator
from itertools import combinations, product
from typing import Any

from pydantic_core import to_json

from agentsim.backends import Abilities
from agentsim.model.calls import MOST_ALTERNATIVES, Call, Chat, Reply, Request

log = logging.getLogger(__name__)

# Fields of a call in the order of giving them up, least missed first, with the words that blame each.
_BLAME = {
    "renames_cap": r"max_tokens.*max_completion_tokens",
    "alternatives": r"top_logprobs|\d+ logprobs|logprobs of \d",
    "max_tokens": r"max_(?:completion_|output_)?tokens",
    "seed": r"\bseed\b",
    "is_neutral": r"top_[kp]|min_p|penalty",
    "use_schema": r"schema|response[_ ]format|grammar|structured|guided",
    "keys": r"\bn\b|choices?\b|candidate",
}
_ONLY_IF_BLAMED = ("renames_cap", "alternatives")
_CAP_IS_TOO_LARGE = r"too (?:large|high)|at most|maximum|less than|exceed|<=|valid range"
# Several providers allow these and no more.
_MODEST_N, _MODEST_ALTERNATIVES = 8, 5
_EMPTY_REPLIES_ALLOWED = 2


class Features:
    def __init__(self, abilities: Abilities) -> None:
        self.max_n = abilities.max_n
        self._seed = abilities.seed
        self._is_neutral = abilities.neutral_sampling
        self._renames_cap = False
        self._alternatives = MOST_ALTERNATIVES
        # The smallest that was refused. Smaller ones are still sent, as another condition's may be.
        self._refused_schema = math.inf if abilities.schema else 0
        self._refused_cap = math.inf
        self._largest_n = 1
        self._largest_schema = 0
        self._proven: set[str] = set()
        self._empty_replies = 0

    @property
    def takes_caps(self) -> bool:
        """Whether a cap bounds a reply. One above the server's own limit does so without being sent."""
        return self._refused_cap > 0

    def call(self, persona: str, request: Request, keys: list[bytes], cache_prefix: bool) -> Call:
        if not isinstance(request, Chat):
            return Call(persona, request, keys, cache_prefix=cache_prefix)
        seed = int.from_bytes(keys[0][:4]) >> 1 if self._seed else None
        schema = request.schema is not None and (
            self._refused_schema == math.inf or _schema_size(request) < self._refused_schema
        )
        return Call(
            persona,
            request,
            keys,
            seed=seed,
            use_schema=schema,
            cache_prefix=cache_prefix,
            is_neutral=self._is_neutral and not request.logprobs,
            renames_cap=self._renames_cap,
            alternatives=self._alternatives,
        )

    def capped(self, call: Call, cap: int) -> Call:
        is_taken = isinstance(call.request, Chat) and cap < self._refused_cap
        return call._replace(max_tokens=cap) if is_taken else call

    def plainer(self, call: Call, complaint: str) -> Iterator[Call]:
        """The call without each set of features that the server may have refused, likeliest first."""
        values = self._plainer_values(call)
        blamed = _blamed(complaint)
        suspects = [name for name in values if name in blamed or self._is_unproven(name, call)]
        suspects.sort(key=lambda name: name not in blamed)
        for size in range(1, len(suspects) + 1):
            for names in combinations(suspects, size):
                for chosen in product(*(values[name] for name in names)):
                    yield call._replace(**dict(zip(names, chosen, strict=True)))

    def _plainer_values(self, call: Call) -> dict[str, list[Any]]:
        """For each feature that the call uses, what could stand in its place."""
        plain: dict[str, list[Any]] = {
            "renames_cap": [True],
            "alternatives": [_MODEST_ALTERNATIVES],
            "max_tokens": [None],
            "seed": [None],
            "is_neutral": [False],
            "use_schema": [False],
        }
        values = {name: own for name, own in plain.items() if own != [getattr(call, name)]}
        if len(call.keys) > self._largest_n:
            values["keys"] = [call.keys[:n] for n in (_MODEST_N, 1) if n < len(call.keys)]
        return values

    def _is_unproven(self, name: str, call: Call) -> bool:
        if name == "use_schema":
            return _schema_size(call.request) > self._largest_schema
        return name not in self._proven and name not in _ONLY_IF_BLAMED

    def heed(self, call: Call, complaint: str) -> bool:
        """Give up what a refusal blames, where no trial is possible. Says whether it blames anything."""
        values = self._plainer_values(call)
        name = next((name for name in _blamed(complaint) if name in values), None)
        if name:
            plainer = call._replace(**{name: values[name][0]})
            self._give_up(call, plainer, complaint)
            if name == "keys":
                self._limit_n(len(plainer.keys))
        return name is not None

    def learn(self, wanted: Call, sent: Call, reply: Reply, complaint: str) -> None:
        """Take note of a reply to `sent`, which is `wanted` or, after a complaint, a plainer form of it."""
        self._largest_n = max(self._largest_n, len(reply.samples))
        if len(reply.samples) < len(wanted.keys):
            self._limit_n(self._largest_n)
        if complaint:
            self._give_up(wanted, sent, complaint)
        if sent.seed is not None:
            self._proven.add("seed")
        if sent.is_neutral:
            self._proven.add("is_neutral")

        if sent.use_schema and any(s.text.strip("{} \n") or s.finish != "stop" for s in reply.samples):
            self._largest_schema = max(self._largest_schema, _schema_size(sent.request))
        elif sent.use_schema and not self._largest_schema:
            self._empty_replies += 1
            if self._empty_replies > _EMPTY_REPLIES_ALLOWED and self._refused_schema:
                self._refused_schema = 0
                log.warning("The server cannot answer under a JSON schema, so none is sent.")

    def _limit_n(self, most: int) -> None:
        if most < self.max_n:
            self.max_n = most
            log.warning("The server gives at most %d of the repeats in one request.", most)

    def _give_up(self, wanted: Call, sent: Call, complaint: str) -> None:
        self._renames_cap |= sent.renames_cap
        if sent.seed != wanted.seed and self._seed:
            self._seed = False
            log.warning("The server refuses seeds, so none is sent.")
        if sent.is_neutral != wanted.is_neutral and self._is_neutral:
            self._is_neutral = False
            log.warning("The server refuses top_k and its like, so its own defaults for them apply.")
        if sent.alternatives < self._alternatives:
            self._alternatives = sent.alternatives
            log.warning(
                "The server gives only the %d likeliest tokens; others count as 0.", sent.alternatives
            )
        if sent.use_schema != wanted.use_schema:
            if self._refused_schema == math.inf:
                log.warning("The server refuses a JSON schema, so none of that size or larger is sent.")
            self._refused_schema = min(self._refused_schema, _schema_size(wanted.request))
        if wanted.max_tokens and sent.max_tokens is None:
            is_too_large = re.search(_CAP_IS_TOO_LARGE, complaint, re.I)
            self._refused_cap = min(self._refused_cap, wanted.max_tokens if is_too_large else 0)


def _blamed(complaint: str) -> list[str]:
    return [name for name, words in _BLAME.items() if re.search(words, complaint, re.I)]


def _schema_size(request: Request) -> int:
    """Roughly. All the items of a sheet have one schema, so only the first is measured."""
    assert isinstance(request, Chat) and request.schema
    parts = request.schema.get("properties") or {"": request.schema}
    return len(parts) * len(to_json(next(iter(parts.values()))))
