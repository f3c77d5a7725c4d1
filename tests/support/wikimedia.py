"""Wikidata's query service and Wikipedia's API, in their documented shapes, with invented characters."""

import re
from urllib.parse import quote

from aiohttp import web

ENTITY = "http://www.wikidata.org/entity/"
PLOT = "keeps a lighthouse and writes long letters. " * 8


def character(number, **changes):
    facts = {
        "title": f"Keeper {number}",
        "born": ["1970-06-15T00:00:00Z"],
        "sex": "Q6581072",
        "jobs": ["keeper"],
    }
    return facts | changes


class Wikimedia:
    """`faults` are responses to give, in order, before any right one."""

    def __init__(self, server, characters):
        self.characters = {f"Q{number}": facts for number, facts in characters.items()}
        self.requests, self.faults = [], {"/sparql": [], "/w/api.php": []}
        server.routes |= dict.fromkeys(self.faults, self._handle)
        self.settings = {
            "source": "wikidata",
            "contact": "someone@example.org",
            "sparql_endpoint": f"{server.root}/sparql",
            "wikipedia_api": f"{server.root}/w/api.php",
            "requests_per_minute": 10**6,
        }

    async def _handle(self, request):
        self.requests.append(request)
        if "@" not in request.headers["User-Agent"]:
            return web.Response(status=403, text="Please set a user-agent")
        if self.faults[request.path] and (fault := self.faults[request.path].pop(0)) is not None:
            return fault
        return web.json_response(
            (self._sparql if request.path == "/sparql" else self._extract)(request.query)
        )

    def _sparql(self, query):
        text = query["query"]
        assert all(f"PREFIX {prefix}: " in text for prefix in re.findall(r"\b(wdt?|schema|rdfs):\w", text))
        if page := re.search(r"ORDER BY \?item LIMIT (\d+) OFFSET (\d+)", text):
            items = sorted(self.characters)[int(page[2]) :][: int(page[1])]
            rows = [{"item": {"type": "uri", "value": ENTITY + item}} for item in items]
        else:
            rows = [row for item in re.findall(r"wd:(Q\d+)", text) for row in self._rows(item)]
        return {"head": {"vars": []}, "results": {"bindings": rows}}

    def _rows(self, item):
        facts = self.characters[item]
        article = "https://en.wikipedia.org/wiki/" + quote(facts["title"].replace(" ", "_"))
        for born in facts["born"]:
            for job in facts["jobs"] or [None]:
                yield {
                    "item": {"type": "uri", "value": ENTITY + item},
                    "sex": {"type": "uri", "value": ENTITY + facts["sex"]},
                    "born": {"type": "literal", "value": born},
                    "article": {"type": "uri", "value": article},
                    "name": {"type": "literal", "xml:lang": "mul", "value": facts["title"]},
                } | ({"occupation": {"type": "literal", "xml:lang": "en", "value": job}} if job else {})

    def _extract(self, query):
        (facts,) = [facts for facts in self.characters.values() if facts["title"] == query["titles"]]
        page = {"pageid": 1, "ns": 0, "title": facts["title"], "lastrevid": 99}
        if facts.get("missing"):
            return {"query": {"pages": [{"ns": 0, "title": facts["title"], "missing": True}]}}
        if facts.get("continues") and "excontinue" not in query:
            return {"continue": {"excontinue": 1, "continue": "||info"}, "query": {"pages": [page]}}
        if facts.get("continues"):
            del page["lastrevid"]
        page["extract"] = facts.get("text", f"{facts['title']} {PLOT}\n\n== References ==\nA book.")
        redirects = (
            [{"from": facts["title"], "to": "List", "tofragment": "K"}] if facts.get("redirects") else []
        )
        return {
            "batchcomplete": True,
            "query": {"pages": [page]} | ({"redirects": redirects} if redirects else {}),
        }
