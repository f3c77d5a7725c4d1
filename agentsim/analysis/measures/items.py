"""What kind of answers an item takes, and how its words are compared."""

import re
import unicodedata

import numpy as np

from agentsim.model.item import Item
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats


def holds_number(item: Item) -> bool:
    return not item.has_options and not item.is_open


def code_ranges(part: Responses) -> Floats:
    """For each item, from its lowest code to its highest."""
    return np.asarray(np.fmax.reduce(part.codes, axis=1) - np.fmin.reduce(part.codes, axis=1))


def has_averaged_answers(part: Responses) -> bool:
    """Whether any answer lies between its item's options, as an imported mean may."""
    has_options = [item.has_options for item in part.instrument.items]
    is_on_no_option = (part.places == 0) & ~np.isnan(part.values)
    return bool(is_on_no_option[..., has_options].any())


def bare_words(text: str | None) -> str:
    """The same for two spellings of a question or a label, whatever their capitals and punctuation."""
    folded = unicodedata.normalize("NFKC", (text or "").casefold())
    return " ".join(re.findall(r"[^\W_]+", re.sub("['’]", "", folded)))
