"""The one reader of replies. What it cannot read for certain is missing, with a reason."""

from agentsim.asking.reading.reply import read_reply

__all__ = ["read_reply"]
