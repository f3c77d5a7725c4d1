"""Hugging Face chat models in this process. Only the submodules import torch."""

from agentsim.backends.base import Abilities
from agentsim.backends.settings import Price

ABILITIES = Abilities(seed=True, batch=32, price=Price(input=0, output=0))
