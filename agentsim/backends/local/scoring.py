"""Option probabilities for many items in a few forward passes.

The prompts of one persona share all but their ends. The shared tokens are computed once. The rest
form a tree, laid out in one row with a mask under which each token sees only its own ancestors, at
the position that it would have had alone. That gives the numbers of a pass for each prompt.
"""

import math
from collections.abc import Iterator, Sequence
from os.path import commonprefix
from typing import Any, NamedTuple

import torch
from transformers import DynamicCache

from agentsim.backends.local.model import ChatModel
from agentsim.calls import Scoring
from agentsim.errors import InputError

# Tokens in one pass, which bounds the memory of the mask and the activations.
_PASS_TOKENS = 2048
# Attention is computed across the whole row and then masked, so on a CPU short rows are faster.
_CPU_TREE_TOKENS = 170
_TAIL_CHARACTERS = 64

Tokens = tuple[int, ...]


class Question(NamedTuple):
    """A prompt's tokens, and those with which each option would go on from it."""

    stem: Tokens
    endings: list[Tokens]


class TooLong(Exception):
    pass


def questions_of(model: ChatModel, request: Scoring) -> list[Question]:
    """Tokenise prompt and option together: a tokenizer may join the last space to the digit."""
    prompts = [model.prompt(messages, request.prefill) for messages in request.prompts]
    questions = []
    wholes = model.tokens([prompt + "1" for prompt in prompts])
    for prompt, whole, count in zip(prompts, wholes, request.options, strict=True):
        tail = prompt[-_TAIL_CHARACTERS:]
        tails = model.tokens([f"{tail}{option}" for option in range(1, count + 1)])
        shared = len(commonprefix([tokens[:-1] for tokens in tails]))
        endings = [tuple(tokens[shared:]) for tokens in tails]
        stem = tuple(whole[: -len(endings[0])])
        if stem + endings[0] != tuple(whole) or len(set(endings)) < count:
            raise InputError('this model\'s tokens blur the option numbers; set method = "choice"')
        if len(stem) + max(map(len, endings)) > model.context:
            raise TooLong(f"{len(stem):,} tokens do not fit the model's {model.context:,}")
        questions.append(Question(stem, endings))
    return questions


@torch.inference_mode()
def option_probabilities(model: ChatModel, questions: list[Question]) -> tuple[list[list[float]], int]:
    """Each option's probability as a whole reply, and how many tokens were computed."""
    shared = len(commonprefix([question.stem[:-1] for question in questions]))
    prefix = questions[0].stem[:shared]
    # For each context, counted from the end of the prefix: the next tokens whose chance is needed.
    wanted: dict[Tokens, set[int]] = {}
    for stem, endings in questions:
        for ending in endings:
            for place, token in enumerate(ending):
                wanted.setdefault(stem[shared:] + ending[:place], set()).add(token)

    contexts = sorted(wanted)
    packs = _can_pack(model, shared + max(map(len, contexts)))
    passes = (_packed if packs else _one_by_one)(model, prefix, contexts)
    log_chance: dict[tuple[Tokens, int], float] = {}
    computed = 0
    for batch, logits, tokens in passes:
        computed += tokens
        for context, row in zip(batch, logits.float().log_softmax(-1).cpu(), strict=True):
            log_chance |= {(context, token): row[token].item() for token in wanted[context]}

    rows = []
    for stem, endings in questions:
        chances = {
            ending: math.exp(
                sum(log_chance[stem[shared:] + ending[:at], token] for at, token in enumerate(ending))
            )
            for ending in endings
        }
        # A reply that begins with 1 may go on to be 10.
        for ending in sorted(endings, key=len, reverse=True):
            longer = (e for e in endings if len(e) > len(ending) and e[: len(ending)] == ending)
            chances[ending] = max(0.0, chances[ending] - sum(chances[e] for e in longer))
        rows.append([chances[ending] for ending in endings])
    return rows, computed


def _can_pack(model: ChatModel, longest: int) -> bool:
    """Packing needs plain attention, with no window in effect."""
    window = getattr(model.config, "sliding_window", None) or longest
    rope = getattr(model.config, "rope_parameters", None) or {}
    return (
        model.has_plain_attention
        and longest <= window
        # These choose their frequencies by the longest position in the pass.
        and (rope.get("rope_type") != "longrope" or longest <= rope["original_max_position_embeddings"])
    )


Pass = tuple[Sequence[Tokens], torch.Tensor, int]


def _one_by_one(model: ChatModel, prefix: Tokens, contexts: list[Tokens]) -> Iterator[Pass]:
    for context in contexts:
        tokens = torch.tensor([prefix + context], device=model.device)
        yield [context], model.network(tokens, use_cache=False).logits[:, -1], tokens.shape[1]


def _packed(model: ChatModel, prefix: Tokens, contexts: list[Tokens]) -> Iterator[Pass]:
    cache = DynamicCache()
    for start in range(0, len(prefix), _PASS_TOKENS):
        tokens = torch.tensor([prefix[start : start + _PASS_TOKENS]], device=model.device)
        model.network(tokens, cache=cache, use_cache=True, logits_to_keep=1)
    unreported = len(prefix)

    tree, most = _Tree(), _CPU_TREE_TOKENS if model.device.type == "cpu" else _PASS_TOKENS
    for context in contexts:
        tree.add(context)
        if len(tree.tokens) >= most or context is contexts[-1]:
            yield (tree.contexts, _forward(model, cache, len(prefix), tree), unreported + len(tree.tokens))
            cache.crop(-len(tree.tokens))
            tree, unreported = _Tree(), 0


class _Tree:
    """Contexts merged where they begin alike. A path lists a context's places in `tokens`."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.depths: list[int] = []
        self.contexts: list[Tokens] = []
        self.paths: list[list[int]] = []
        self._places: dict[tuple[int, int], int] = {}

    def add(self, context: Tokens) -> None:
        path: list[int] = []
        for depth, token in enumerate(context):
            place = self._places.setdefault((path[-1] if path else -1, token), len(self.tokens))
            if place == len(self.tokens):
                self.tokens.append(token)
                self.depths.append(depth)
            path.append(place)
        self.contexts.append(context)
        self.paths.append(path)


def _forward(model: ChatModel, cache: Any, offset: int, tree: _Tree) -> torch.Tensor:
    size, dtype = len(tree.tokens), model.network.dtype
    sees = torch.zeros(size, size, dtype=torch.bool)
    for path in map(torch.tensor, tree.paths):
        sees[path[:, None], path] = True
    mask = torch.zeros(1, 1, size, offset + size, dtype=dtype)
    # Ancestors always stand earlier in the row, and descendants later.
    mask[..., offset:].masked_fill_(~sees.tril(), torch.finfo(dtype).min)
    output = model.network(
        torch.tensor([tree.tokens], device=model.device),
        position_ids=torch.tensor([tree.depths], device=model.device) + offset,
        attention_mask=mask.to(model.device),
        cache=cache,
        use_cache=True,
        logits_to_keep=torch.tensor([path[-1] for path in tree.paths], device=model.device),
    )
    logits: torch.Tensor = output.logits[0]
    return logits
