"""Options such as "Don't know", which a respondent may choose and which are no answer."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import count
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator

from agentsim.model.answers import LARGEST_NUMBER
from agentsim.model.options import Code, Line

# Whole labels only. Without accents, apostrophes or capitals, as `_phrases` leaves them.
_PLAINLY_MISSING = re.compile(
    r"(i )?(dont|do not) know( enough( to say)?)?|dk|(i am |im )?(not sure|unsure)|(cant|cannot) (say|choose)"
    r"|refused?|refusal|refuse to answer|declined?( to (answer|state|say))|no (answer|opinion|response)"
    r"|(i would |id |i )?(prefer not to|rather not) (say|answer|respond|disclose)"
    r"|not applicable|does not apply"
    r"|(ich )?weiss (ich |es )?nicht|keine (angabe|antwort|meinung)|k a|(antwort )?verweigert"
    r"|no (lo )?(se|sabe)|no (contesta|responde|aplica)|ns nc|prefiero no (decirlo|decir|contestar|responder)"
    r"|(je )?ne (sais|sait) pas|nsp|sans (opinion|avis|reponse)|refus|(je )?prefere ne pas repondre"
    r"|nao (sei|sabe|respondeu|se aplica)|prefiro nao (dizer|responder)|sem opiniao"
    r"|weet (ik )?niet|geen (mening|antwoord)|non (lo )?so|non sa|non risponde"
    r"|不知道|不清楚|说不清|拒绝回答|不适用"
)
_PLAINLY_NONE = (
    r"(no )?(none|neither|nothing)( at all)?( (of|in|on) (the above|the|these|those|them|this)( \w+){0,3})?"
    r"|(nichts|keine[rs]?|keins)( (davon|von (diesen|allem|alledem)|der \w+( \w+){0,2}|dieser \w+))?"
    r"|(nada|ningun[oa]|nenhuma?)( (de|d[oa]s|dest[ea]s|dess[ea]s|del[ea]s)( \w+){0,3})?"
    r"|(rien|aucune?)( (de|des)( \w+){0,3})?|(niets|geen)( van (deze|bovenstaande))?"
    r"|(niente|nessun[oa])( (di|dei|delle) \w+)?|(以上)?[都均皆](不是|没有|无)|无|没有"
)
_TOPICS = [
    re.compile(words, re.I) for words in (r"\b(un)?(sure|certain)\b", r"\bknow", r"\bapp?l[iy]", "清楚|知道")
]
_ABBREVIATIONS = {"n a", "na", "ns nc", "dk na"}


def _by_label(given: Any) -> Any:
    if isinstance(given, str):
        given = [given]
    return dict.fromkeys(given) if isinstance(given, list | tuple) else given


# Each label with its code, or with None for the one that it has among the labels, or else the next free one.
MissingOptions = Annotated[dict[Line, Code | None], BeforeValidator(_by_label)]


class Split(NamedTuple):
    labels: tuple[str, ...]
    codes: tuple[int, ...]
    missing: dict[str, int]


@lru_cache(maxsize=4096)
def split(
    labels: tuple[str, ...], codes: tuple[int, ...], missing: tuple[tuple[str, int | None], ...]
) -> Split:
    """The real options apart from the missing ones, which may or may not stand among `labels`."""
    if not labels:
        # A number item's own answers might be any of the codes that were given.
        return Split((), (), {label: LARGEST_NUMBER + place for place, (label, _) in enumerate(missing, 1)})
    wanted = {_key(label): (label, code) for label, code in missing}
    real, found = [], {}
    for label, code in zip(labels, codes, strict=True):
        if _key(label) in wanted:
            own = wanted.pop(_key(label))[1]
            found[label] = code if own is None else own
        else:
            real.append((label, code))
    taken = {code for _, code in missing}
    free = (code for code in count(max(codes, default=0) + 1) if code not in taken)
    for label, own in wanted.values():
        found[label] = next(free) if own is None else own
    return Split(tuple(label for label, _ in real), tuple(code for _, code in real), found)


def plainly_missing(labels: Sequence[str], named: Mapping[str, object]) -> list[str]:
    """The last labels, where they can only be ways of not answering and are not yet `named` as such."""
    keys = set(map(_key, named))
    rest = [label for label in labels if _key(label) not in keys]
    found: list[str] = []
    while len(rest) > 2 and _is_plainly_missing(rest[-1]) and not _ends_the_scale(rest):
        found.insert(0, rest.pop())
    return found


@lru_cache(maxsize=4096)
def is_plainly_none(label: str) -> bool:
    """As "None of these" is."""
    return bool(re.fullmatch(_PLAINLY_NONE, " ".join(_phrases(label))))


def _key(label: str) -> str:
    return label.casefold().replace("’", "'")


def _phrases(label: str) -> list[str]:
    """As in "Don't know / no opinion (VOL.)"."""
    text = unicodedata.normalize("NFKD", re.sub(r"\(.*?\)|['’`]", "", label.casefold()))
    text = "".join(character for character in text if not unicodedata.combining(character))
    whole = " ".join(re.findall(r"\w+", text))
    if whole in _ABBREVIATIONS:
        return [whole]
    return [" ".join(re.findall(r"\w+", part)) for part in re.split(r"[/,;]| or ", text)]


def _is_plainly_missing(label: str) -> bool:
    return all(phrase in _ABBREVIATIONS or _PLAINLY_MISSING.fullmatch(phrase) for phrase in _phrases(label))


def _ends_the_scale(labels: Sequence[str]) -> bool:
    """ "Not sure" is a real answer after "Very sure", as "Does not apply" is after "Applies fully"."""
    others = [label for label in labels[:-1] if not _is_plainly_missing(label)]
    return any(topic.search(labels[-1]) and any(map(topic.search, others)) for topic in _TOPICS)
