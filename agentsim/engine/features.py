"""The engine's own parameters, `n`, seeds and schemas: used until a server shows that it cannot."""

import logging
import re
from collections.abc import Iterator
from itertools import combinations

from agentsim.backends import Abilities
from agentsim.model.calls import Call, Chat, Reply, Request

log = logging.getLogger(__name__)

# In the order in which they are given up, least missed first, with the words that blame each.
_BLAME = {
    "max_tokens": r"max_(?:completion_|output_)?tokens",
    "seed": r"\bseed\b",
    "use_schema": r"schema|response[_ ]format|grammar|structured|guided",
    "keys": r"\bn\b|choices?\b|candidate",
}
# Several providers allow n up to here and no further.
_MODEST_N = 8
_EMPTY_REPLIES_ALLOWED = 2


class Features:
    def __init__(self, abilities: Abilities) -> None:
        self.max_n = abilities.max_n
        self._seed = abilities.seed
        self._schema = abilities.schema
        self._largest_n = 1
        self._proven: set[str] = set()
        self._empty_replies = 0

    def call(self, persona: str, request: Request, keys: list[bytes], cache_prefix: bool) -> Call:
        is_chat = isinstance(request, Chat)
        seed = int.from_bytes(keys[0][:4]) >> 1 if self._seed and is_chat else None
        schema = self._schema and isinstance(request, Chat) and request.schema is not None
        return Call(persona, request, keys, seed, schema, None, cache_prefix)

    def plainer(self, call: Call, complaint: str) -> Iterator[Call]:
        """The call without each set of features that the server may have refused, likeliest first."""
        used = {
            "max_tokens": call.max_tokens is not None,
            "seed": call.seed is not None,
            "use_schema": call.use_schema,
            "keys": len(call.keys) > self._largest_n,
        }
        blamed = [name for name in _BLAME if re.search(_BLAME[name], complaint, re.I)]
        suspects = [n for n in _BLAME if used[n] and (n in blamed or n not in self._proven)]
        suspects.sort(key=lambda name: name not in blamed)
        for size in range(1, len(suspects) + 1):
            for names in combinations(suspects, size):
                without = call._replace(
                    max_tokens=None if "max_tokens" in names else call.max_tokens,
                    seed=None if "seed" in names else call.seed,
                    use_schema=call.use_schema and "use_schema" not in names,
                )
                sizes = [len(call.keys)]
                if "keys" in names:
                    sizes = [n for n in (_MODEST_N, 1) if n < len(call.keys)]
                for n in sizes:
                    yield without._replace(keys=call.keys[:n])

    def learn(self, wanted: Call, sent: Call, reply: Reply) -> None:
        """Take note of a reply to `sent`, which is `wanted` or a plainer form of it."""
        self._largest_n = max(self._largest_n, len(reply.samples))
        if len(reply.samples) < len(wanted.keys) and self._largest_n < self.max_n:
            self.max_n = self._largest_n
            log.warning("The server gives at most %d of the repeats in one request.", self.max_n)
        if sent.seed is not None:
            self._proven.add("seed")
        elif wanted.seed is not None and self._seed:
            self._seed = False
            log.warning("The server refuses seeds, so none is sent.")

        if sent.use_schema and any(s.text.strip("{} \n") or s.finish != "stop" for s in reply.samples):
            self._proven.add("use_schema")
        elif sent.use_schema and "use_schema" not in self._proven:
            self._empty_replies += 1
        useless = wanted.use_schema != sent.use_schema or (
            self._empty_replies > _EMPTY_REPLIES_ALLOWED and "use_schema" not in self._proven
        )
        if useless and self._schema:
            self._schema = False
            log.warning("The server cannot answer under a JSON schema, so none is sent.")
