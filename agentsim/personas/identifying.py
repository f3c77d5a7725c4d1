"""Columns and ids that plainly identify someone, by their name or by their values."""

import logging
import re
from collections.abc import Collection, Iterable, Mapping

from agentsim.errors import listing
from agentsim.util.seeds import digest
from agentsim.util.tables.cells import NO_VALUE, bare_name, column_name
from agentsim.util.tables.table import as_written

log = logging.getLogger(__name__)

_WHOSE = (
    "(?:your|recipient|respondent|participant|subject|student|pupil|patient|employee|customer|client|contact"
    "|person|parent|guardian|mother|father|child|spouse|partner|teacher|member)s?"
)
_WHICH = "(?:full|first|last|middle|given|family|maiden|legal|real|preferred|nick|sur|fore|user|screen|[fl])"
_NAME = re.compile(
    rf"(?:{_WHOSE})?(?:{_WHICH}(?:and)?)*names?(?:of(?:the)?{_WHOSE}|{_WHICH})?(?:optional)?"
    "|signature"
    "|(?:vor|nach|familien)name|nombre(?:completo)?|apellidos?|nome(?:completo)?|sobrenome|cognome|nom|pr[eé]nom"
    "|(?:voor|achter)?naam|姓名|氏名"
)
_ADDRESS = re.compile(
    rf"(?:{_WHOSE})?(?:home|street|postal|mailing|full)?address(?:line)?\d?|street(?:name)?"
    "|adresse|anschrift|stra(?:ß|ss)e|direcci[oó]n|endere[cç]o"
)
_ASKS_FOR_ONE = re.compile(rf"\byour (?:{_WHICH} ?(?:and )?)*name\b|\byour (?:\w+ )?address\b")
_NUMBERED = re.compile(
    r"\b(?:(?:tele|cell|mobile|home|work)?phone(?:number|no)?|tel|mobile|cell|fax|whatsapp"
    r"|t[eé]l[eé](?:f|ph)on\w*|handy\w*|celular|contact (?:number|no)|ssn|social security|passport|iban|mrn"
    r"|medical record|national (?:id|insurance)|nhs|student (?:number|no)"
    r"|date of birth|birth ?date|birthday|dob|geburtsdatum)\b"
)
_ALWAYS = re.compile(
    r"ip(?:addr(?:ess)?)?|recipient(?:lastname|firstname|email)|external(?:data)?reference|customdata\d*"
    r"|(?:location|gps)?(?:latitude|longitude)|locationaccuracy|gps|prolificp?id"
    r"|(?:mturk|mturkworker|worker)id|e?mail(?:address)?"
)
_EMAIL = re.compile(r"[\w+-]@[\w-]+(?:\.[\w-]+)*\.[^\W\d_]{2}")
_TELEPHONE = re.compile(
    r"(?<![\w+])\+[1-9](?:[ .()-]{0,2}\d){9,14}(?!\d)|(?<![\w.-])(?:\(\d{3}\) ?|\d{3}-)\d{3}-\d{4}(?![\d-])"
)
# These may be other things, so most of a column must be one. A browser's version ends in .0.0.
_LIKELY = re.compile(
    r"(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)(?:\.|$)){4}(?<!\.0\.0)|(?:[0-9a-f]{0,4}:){3,7}[0-9a-f]{3,4}"
    r"|\d{3}-\d\d-\d{4}"
    r"|\d{3}([ .])\d{3}\1\d{4}|(?!\d\d?[/-]\d\d?[/-]\d{4})\(?0[1-9]\d{0,3}\)?[ /-](?:[ -]?\d){6,9}",
    re.I,
)
_NO_IDENTITY = {*NO_VALUE, "yes", "no", "true", "false"}


def is_kept(name: str, kept: bool | Collection[str]) -> bool:
    return kept if isinstance(kept, bool) else name in map(column_name, kept)


def identifying(columns: Mapping[str, Iterable[object]], questions: Mapping[str, str]) -> list[str]:
    """The names of those that identify. A survey's export may give each column's question."""
    found = []
    for name, cells in columns.items():
        values = {text for text in map(str, set(cells)) if text.lower() not in _NO_IDENTITY}
        titles = [as_written(name).replace("_", " "), questions.get(name, "").lower()]
        # A form puts each field after its question, as in "Contact details - Name".
        titles += [re.split(r" - |\[", title)[-1] for title in titles]
        if _by_values(values) or any(_by_title(title, values) for title in titles):
            found.append(name)
    return found


def _by_values(values: set[str]) -> bool:
    if any(map(_is_contact, values)):
        return True
    return 2 * sum(_LIKELY.fullmatch(text) is not None for text in values) > len(values)


def _by_title(title: str, values: set[str]) -> bool:
    """The values must fit too, since `phone` may say who owns one, and `address` be urban or rural."""
    bare = bare_name(title)
    if _ALWAYS.fullmatch(bare):
        return any(len(text) > 3 for text in values)
    if _NAME.fullmatch(bare):
        return any(re.search(r"[^\W\d]", text) for text in values)
    if _ADDRESS.fullmatch(bare) or _ASKS_FOR_ONE.search(title):
        return any(re.search(r"[^\W\d]{2}", text) for text in values) and not values <= {"urban", "rural"}
    if _NUMBERED.search(re.sub(r"\d", " ", title)):
        return any(
            sum(map(str.isdigit, text)) >= 6 and not re.fullmatch(r"\d+\.\d+", text) for text in values
        )
    return False


def _is_contact(text: str) -> bool:
    """Whether an e-mail address or a telephone number stands anywhere in it."""
    if "@" in text and _EMAIL.search(text):
        return True
    return ("+" in text or "-" in text) and _TELEPHONE.search(text) is not None


def are_private_ids(
    column: str, ids: Iterable[str], kept: bool | Collection[str], question: str = ""
) -> bool:
    if is_kept("id", kept) or is_kept(column, kept):
        return False
    return bool(identifying({column: ids}, {column: question}))


def pseudonym(name: str) -> str:
    """The same for the same person in every run, so that runs can still be paired."""
    return "p" + digest("pseudonym", name.casefold()).hex()[:12]


def say_left_out(columns: Collection[str]) -> None:
    if columns:
        example = "name" if "name" in columns else next(iter(columns))
        log.warning(
            "Left out what identifies people: %s. If you need one, or the people are fictional, "
            'set keep_identifying = "%s".',
            listing(columns, 40),
            example,
        )


def say_ids_replaced() -> None:
    log.warning('The ids identify people, so each is replaced by a code. keep_identifying = "id" keeps them.')
