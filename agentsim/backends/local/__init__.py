"""Hugging Face chat models in this process. Only the submodules import torch."""

from agentsim.backends.base import Abilities
from agentsim.backends.settings import Price


def abilities(has_gpu: bool) -> Abilities:
    """A batch is stored only when all of it is done, so one of long texts or on a CPU is smaller."""
    return Abilities(
        seed=True,
        batch=32,
        batch_reply_tokens=12_000,
        score_batch=128,
        score_batch_items=4_000 if has_gpu else 60,
        price=Price(input=0, output=0),
    )
