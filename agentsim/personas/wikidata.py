"""Literary personas: Wikidata's living fictional humans, with their Wikipedia articles."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from datetime import date
from itertools import count
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

from pydantic import Field, JsonValue

from agentsim.errors import InputError
from agentsim.model.persona import Persona
from agentsim.personas.fetched import Fetched
from agentsim.personas.in_words import stand_in
from agentsim.personas.settings import Count, Loading, PersonaSettings
from agentsim.personas.table_settings import with_details
from agentsim.personas.where import rules_of
from agentsim.personas.wikimedia import Wikimedia
from agentsim.util.seeds import digest
from agentsim.util.tables import cell_text

log = logging.getLogger(__name__)

_PREFIXES = """PREFIX wd: <http://www.wikidata.org/entity/>
PREFIX wdt: <http://www.wikidata.org/prop/direct/>
PREFIX schema: <http://schema.org/>
PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#>
"""
_FACTS = """?item wdt:P21 ?sex ; wdt:P569 ?born .
?article schema:about ?item ; schema:isPartOf <https://en.wikipedia.org/> ."""
_CHARACTERS = f"""{_PREFIXES}SELECT DISTINCT ?item WHERE {{
?item wdt:P31 wd:Q15632617 .
{_FACTS}
FILTER NOT EXISTS {{ ?item wdt:P570 ?died }}
}} ORDER BY ?item LIMIT %d OFFSET %d"""
_DETAILS = f"""{_PREFIXES}SELECT ?item ?sex ?born ?article ?name ?occupation WHERE {{
VALUES ?item {{ %s }}
{_FACTS}
OPTIONAL {{ ?item rdfs:label ?name FILTER (LANG(?name) IN ("en", "mul")) }}
OPTIONAL {{ ?item wdt:P106/rdfs:label ?occupation FILTER (LANG(?occupation) = "en") }}
}} ORDER BY ?item"""
_PAGE, _GROUP = 2_000, 50
_SEXES = {"Q6581097": "male", "Q6581072": "female"}
_SHORTEST_ARTICLE = 200
_ARTICLE_WORDS = 2_000
_APPARATUS = re.compile(r"\n== ?(?:See also|Notes|References|Further reading|External links) ?==.*", re.S)

Address = Annotated[str, Field(pattern=r"^https?://")]
Binding = dict[str, dict[str, str]]


class _Unusable(Exception):
    """Why a character is passed over."""


class WikidataSettings(PersonaSettings):
    source: str = "wikidata"
    n: Count
    where: dict[str, JsonValue] | None = None
    contact: str | None = Field(None, exclude=True)  # personal, so kept out of the run file
    as_of: date = date(2025, 1, 1)
    sparql_endpoint: Address = "https://query.wikidata.org/sparql"
    wikipedia_api: Address = "https://en.wikipedia.org/w/api.php"
    requests_per_minute: float = Field(180, gt=0)

    fetches = True
    is_invented = True

    def load(self, loading: Loading) -> list[Persona]:
        if loading.fetched is not None:
            return _characters_with_articles(self, loading.seed, loading.fetched)
        anyone = {"name": "?", "age": 40, "sex": "female"}
        return [Persona(f"Q{n}", stand_in(_ARTICLE_WORDS), anyone) for n in range(self.n)]

    def description(self) -> str:
        about = "Fictional characters from Wikidata (CC0), with their Wikipedia articles (CC BY-SA 4.0)"
        return f"{with_details(about, where=self.where)}; ages as of: {self.as_of}"


def _characters_with_articles(settings: WikidataSettings, seed: int, fetched: Fetched) -> list[Persona]:
    service = Wikimedia(settings.contact, settings.requests_per_minute, fetched)
    rules = rules_of(settings.where or {}, ("name", "age", "sex", "occupation"))
    personas: list[Persona] = []
    skipped: Counter[str] = Counter()
    for item, rows in _characters(service, settings.sparql_endpoint, seed):
        try:
            attributes = _attributes(rows, settings.as_of)
            if all(rule.allows(cell_text(attributes.get(rule.column))) for rule in rules):
                text, provenance = _article(service, settings.wikipedia_api, rows[0]["article"]["value"])
                personas.append(Persona(item, text, attributes | provenance))
        except _Unusable as reason:
            skipped[str(reason)] += 1
        if len(personas) == settings.n:
            break
    passed_over = ", ".join(f"{number} with {reason}" for reason, number in skipped.items()) or "none"
    if len(personas) < settings.n:
        raise InputError(f"only {len(personas)} characters qualify (passed over: {passed_over}); lower n")
    log.warning(
        "The characters' text is Wikipedia's (CC BY-SA 4.0), and their ages are as of %s. Passed over: %s.",
        settings.as_of,
        passed_over,
    )
    return personas


def _characters(service: Wikimedia, endpoint: str, seed: int) -> Iterator[tuple[str, list[Binding]]]:
    """Each character's rows, in a seeded order, so that a larger n keeps those already chosen."""

    def select(query: str) -> list[Binding]:
        return list(
            service.get(endpoint, {"query": query, "format": "json"}, "results")["results"]["bindings"]
        )

    items: set[str] = set()
    for offset in count(0, _PAGE):
        page = [_entity(row["item"]) for row in select(_CHARACTERS % (_PAGE, offset))]
        new = {item for item in page if re.fullmatch(r"Q\d+", item)} - items
        items |= new
        if len(page) < _PAGE or not new:
            break
    ordered = sorted(items, key=lambda item: digest(seed, item))
    for start in range(0, len(ordered), _GROUP):
        group = ordered[start : start + _GROUP]
        rows = select(_DETAILS % " ".join(f"wd:{item}" for item in group))
        for item in group:
            if own := [row for row in rows if _entity(row["item"]) == item]:
                yield item, own


def _entity(value: dict[str, str]) -> str:
    return value["value"].rpartition("/")[2]


def _attributes(rows: list[Binding], as_of: date) -> dict[str, Any]:
    """Properties with several values repeat the rows."""
    ages = {_age(row["born"]["value"], as_of) for row in rows} - {None}
    if len(ages) != 1:
        raise _Unusable("no one date of birth")
    sexes = {_SEXES.get(_entity(row["sex"])) for row in rows}
    names = sorted((row["name"].get("xml:lang", ""), row["name"]["value"]) for row in rows if "name" in row)
    occupations = sorted({row["occupation"]["value"] for row in rows if "occupation" in row})
    return {
        "name": names[0][1] if names else None,  # "en" sorts before "mul"
        "age": ages.pop(),
        "sex": sexes.pop() if len(sexes) == 1 else None,
        "occupation": ", ".join(occupations),
        "age_as_of": as_of.isoformat(),
    }


def _age(born: str, as_of: date) -> int | None:
    """Years can be negative, and an unknown date comes as an address."""
    match = re.match(r"([-+]?\d+)-(\d\d)-(\d\d)", born)
    if not match:
        return None
    year, month, day = map(int, match.groups())
    age = as_of.year - year - ((as_of.month, as_of.day) < (month, day))
    if age < 0:
        raise _Unusable("a birth after as_of")
    return age


def _article(service: Wikimedia, api: str, url: str) -> tuple[str, dict[str, Any]]:
    title = unquote(urlsplit(url).path.removeprefix("/wiki/")).replace("_", " ")
    request = {"action": "query", "prop": "extracts|info", "explaintext": 1, "redirects": 1}
    request |= {"format": "json", "formatversion": 2, "maxlag": 5, "titles": title}
    page: dict[str, Any] = {}
    more: dict[str, Any] = {}
    while True:
        response = service.get(api, request | more, "query")
        # A redirect may lead to a list or to the work itself, which would be the wrong text.
        if response["query"].get("redirects"):
            raise _Unusable("an article that redirects")
        pages = response["query"].get("pages", [])
        if isinstance(pages, dict):
            pages = pages.values()
        for part in pages:
            page |= part
        if response.get("continue", more) == more:
            break
        more = response["continue"]
    text = _APPARATUS.sub("", page.get("extract", "")).strip()
    if len(text) < _SHORTEST_ARTICLE:
        raise _Unusable("no article, or a stub")
    provenance = {"source_title": page["title"], "source_url": url, "source_revision": page.get("lastrevid")}
    return text, provenance | {"source_licence": "CC BY-SA 4.0"}
