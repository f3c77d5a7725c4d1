"""The built-in prompts' phrases in other languages."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Annotated

from pydantic import AfterValidator

from agentsim.errors import InputError, listing
from agentsim.util.files import data_folder
from agentsim.util.settings import read_toml

LANGUAGES = {
    "en": "English",
    "de": "German",
    "es": "Spanish",
    "fr": "French",
    "pt": "Portuguese",
    "zh": "Chinese",
}


def _code_of(language: str) -> str:
    """From a name, or from a code with or without its region."""
    first = re.split(r"[-_ ]", language.strip().lower())[0]
    for code, name in LANGUAGES.items():
        if first in (code, name.lower()):
            return code
    raise InputError(
        f"there are no built-in prompts in {language!r}; choose from {listing(LANGUAGES, 10)}, or leave "
        "language out and write a prompt of your own"
    )


Language = Annotated[str, AfterValidator(_code_of)]


@cache
def phrases_in(language: str) -> dict[str, str]:
    """By their English."""
    phrases = read_toml(data_folder("prompts") / "languages.toml")["phrases"]
    return {phrase["en"]: phrase[language] for phrase in phrases}


def translated(text: str, phrases: Mapping[str, str]) -> str:
    """For agentsim's own text alone. Where phrases overlap, the longer one counts."""
    if not phrases:
        return text
    longest_first = sorted((phrase for phrase in phrases if phrase in text), key=len, reverse=True)
    if not longest_first:
        return text
    return re.sub("|".join(map(re.escape, longest_first)), lambda found: phrases[found[0]], text)
