"""Questionnaires: their items, scales, wording and scoring."""

from agentsim.instruments.instrument import Instrument, Item, Scale, built_in_instruments

__all__ = ["Instrument", "Item", "Scale", "built_in_instruments"]
