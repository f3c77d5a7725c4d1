"""The one reader of replies. What it cannot read for certain is missing, with a reason."""

from agentsim.reading.answer import READER_VERSION, Answer, Missing
from agentsim.reading.reply import Read, read_reply

__all__ = ["READER_VERSION", "Answer", "Missing", "Read", "read_reply"]
