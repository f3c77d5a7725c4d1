"""Noticing, from a server's count of a prompt's tokens, that it dropped part of the prompt."""

import re

from agentsim.model.calls import CHARACTERS_PER_TOKEN

# No window is smaller, so a lower count has another cause, such as a cache that is left out of it.
_SMALLEST_WINDOW = 500
# A count this large is rarely the size of a window by chance.
_SMALLEST_TELLING_WINDOW = 2000
_MOST_LETTERS_PER_TOKEN = 8
# A word, a run of marks, or two ideographs: each is about one token, and seldom less.
_PIECE = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W\u3040-\u9fff]+(?:'\w+)?|[^\w\s]+")


def was_cut(text: str, counted: int, cuts_to_fit: bool) -> bool:
    """Whether `counted` tokens cannot be all of `text`. `cuts_to_fit` is known of some servers."""
    if counted < _SMALLEST_WINDOW:
        return False
    if cuts_to_fit and counted.bit_count() == 1 and counted >= _SMALLEST_TELLING_WINDOW:
        return True
    if counted >= _SMALLEST_TELLING_WINDOW and _is_a_window(counted) and len(_PIECE.findall(text)) > counted:
        return True
    if counted >= len(text) // CHARACTERS_PER_TOKEN:
        return False
    words = text.split()
    return counted < max(0.9 * len(words), sum(map(len, words)) / _MOST_LETTERS_PER_TOKEN)


def _is_a_window(tokens: int) -> bool:
    """A server fills its window to within a token or two."""
    return any(near % 1000 == 0 or near % 512 == 0 for near in range(tokens - 2, tokens + 2))
