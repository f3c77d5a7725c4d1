"""The one reader of replies. What it cannot read for certain is missing, with a reason."""

from agentsim.asking.reading.reply import Read, read_reply
from agentsim.model.answers import READER_VERSION, Answer, Missing

__all__ = ["READER_VERSION", "Answer", "Missing", "Read", "read_reply"]
