"""Option probabilities for many items and personas in a few forward passes.

Prompts that begin alike form a tree, in which each token is computed once. The tree is laid out in one
row, depth first, with a mask under which each token sees only its own ancestors, at the position that it
would have had alone. That gives the numbers of a pass for each prompt.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from os.path import commonprefix
from typing import Any, NamedTuple

import torch
from transformers import DynamicCache

from agentsim.backends.local.model import ChatModel
from agentsim.errors import InputError
from agentsim.model.calls import Scoring

_TAIL_CHARACTERS = 64

Tokens = tuple[int, ...]
# Some contexts, with the logits of the token that follows each.
Pass = tuple[Sequence[Tokens], torch.Tensor]


class Stem(NamedTuple):
    """A prompt's tokens, and those with which each option would go on from it."""

    tokens: Tokens
    endings: list[Tokens]


class TooLong(Exception):
    pass


def stems_of(model: ChatModel, request: Scoring) -> list[Stem]:
    """Tokenise prompt and option together: a tokenizer may join the last space to the digit."""
    prompts = [model.template.prompt(messages, request.prefill) for messages in request.prompts]
    stems = []
    wholes = model.tokens([f"{prompt}{own[0]}" for prompt, own in zip(prompts, request.options, strict=True)])
    for prompt, whole, numbers in zip(prompts, wholes, request.options, strict=True):
        endings = _endings(model, prompt[-_TAIL_CHARACTERS:], numbers)
        tokens = tuple(whole[: -len(endings[0])])
        if tokens + endings[0] != tuple(whole) or len(set(endings)) < len(numbers):
            raise InputError('this model\'s tokens blur the option numbers; set method = "choice"')
        if len(tokens) + max(map(len, endings)) > model.context:
            raise TooLong(f"{len(tokens):,} tokens do not fit the model's {model.context:,}")
        stems.append(Stem(tokens, endings))
    return stems


@lru_cache(maxsize=1024)
def _endings(model: ChatModel, tail: str, numbers: tuple[int, ...]) -> list[Tokens]:
    bare, *tails = model.tokens([tail, *(f"{tail}{number}" for number in numbers)])
    shared = len(commonprefix([bare, *(tokens[:-1] for tokens in tails)]))
    return [tuple(tokens[shared:]) for tokens in tails]


def tokens_in(stems: list[Stem]) -> int:
    """How many tokens the prompts hold, counting once those that they share."""
    return len(_Tree(sorted({stem.tokens for stem in stems})).tokens)


@torch.inference_mode()
def option_probabilities(model: ChatModel, stems: list[Stem]) -> list[list[float]]:
    """Each option's probability as a whole reply."""
    # For each context, the next tokens whose chance is needed.
    wanted: dict[Tokens, set[int]] = {}
    for tokens, endings in stems:
        for ending in endings:
            for place, token in enumerate(ending):
                wanted.setdefault(tokens + ending[:place], set()).add(token)

    log_chances: dict[Tokens, dict[int, float]] = {}
    for contexts, logits in _passes(model, sorted(wanted)):
        columns = sorted({token for context in contexts for token in wanted[context]})
        for context, row in zip(contexts, logits.float().log_softmax(-1)[:, columns].tolist(), strict=True):
            log_chances[context] = dict(zip(columns, row, strict=True))

    rows = []
    for tokens, endings in stems:
        chances = {
            ending: math.exp(sum(log_chances[tokens + ending[:at]][token] for at, token in enumerate(ending)))
            for ending in endings
        }
        # A reply that begins with 1 may go on to be 10.
        for ending in sorted(endings, key=len, reverse=True):
            longer = (e for e in endings if len(e) > len(ending) and e[: len(ending)] == ending)
            chances[ending] = max(0.0, chances[ending] - sum(chances[e] for e in longer))
        rows.append([chances[ending] for ending in endings])
    return rows


def _passes(model: ChatModel, contexts: list[Tokens]) -> Iterator[Pass]:
    longest = _longest_packed(model)
    if short := [context for context in contexts if len(context) <= longest]:
        yield from _packed(model, _Tree(short))
    for context in contexts:
        if len(context) > longest:
            tokens = torch.tensor([context], device=model.device)
            yield [context], model.network(tokens, use_cache=False).logits[:, -1]


def _longest_packed(model: ChatModel) -> float:
    """Packing needs plain attention, with no window in effect."""
    if not model.has_plain_attention:
        return 0
    longest: float = getattr(model.config, "sliding_window", None) or math.inf
    rope = getattr(model.config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":  # it chooses its frequencies by the longest position in the pass
        longest = min(longest, rope["original_max_position_embeddings"])
    return longest


class _Tree:
    """Sorted contexts in one row, each without the tokens that it shares with the one before.

    The descendants of a token stand between it and its entry in `ends`. `leaves` has each context's last.
    """

    def __init__(self, contexts: list[Tokens]) -> None:
        self.contexts = contexts
        self.tokens: list[int] = []
        self.depths: list[int] = []
        self.ends: list[int] = []
        self.leaves: list[int] = []
        path: list[int] = []
        for previous, context in zip([(), *contexts], [*contexts, ()], strict=True):
            shared, start = len(commonprefix([previous, context])), len(self.tokens)
            for place in path[shared:]:
                self.ends[place] = start
            self.tokens += context[shared:]
            self.depths += range(shared, len(context))
            self.ends += [0] * (len(context) - shared)
            path[shared:] = range(start, len(self.tokens))
            self.leaves += path[-1:]


def _packed(model: ChatModel, tree: _Tree) -> Iterator[Pass]:
    size, device = len(tree.tokens), model.device
    tokens, depths, ends, leaves = (
        torch.tensor(own, dtype=torch.long, device=device)
        for own in (tree.tokens, tree.depths, tree.ends, tree.leaves)
    )
    cache: Any = DynamicCache()
    cached = leaves[:0]
    # Passes of equal size, since a short last one would cost nearly as much as the others.
    for new in torch.arange(size, device=device).chunk(math.ceil(size / model.pass_tokens)):
        start, stop = int(new[0]), int(new[-1]) + 1
        held = torch.cat([cached, new])
        is_ancestor = (held <= new[:, None]) & (new[:, None] < ends[held])
        mask = torch.zeros(is_ancestor.shape, dtype=model.network.dtype, device=device)
        first, last = bisect_left(tree.leaves, start), bisect_left(tree.leaves, stop)
        output = model.network(
            tokens[None, new],
            position_ids=depths[None, new],
            attention_mask=mask.masked_fill_(~is_ancestor, torch.finfo(mask.dtype).min)[None, None],
            cache=cache,
            use_cache=True,
            logits_to_keep=leaves[first:last] - start,
        )
        yield tree.contexts[first:last], output.logits[0]

        # Only the ancestors of what is still to come are kept.
        kept = (ends[held] > stop).nonzero()[:, 0]
        cached = held[kept]
        for layer in cache.layers:
            layer.keys, layer.values = layer.keys[..., kept, :], layer.values[..., kept, :]
