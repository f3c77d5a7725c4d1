"""Hugging Face chat models in this process. Only the submodules import torch."""

from agentsim.backends.base import Abilities
from agentsim.backends.settings import Price

# A batch is stored only when all of it is written, so one of long texts has fewer rows.
ABILITIES = Abilities(seed=True, batch=32, batch_reply_tokens=12_000, price=Price(input=0, output=0))
