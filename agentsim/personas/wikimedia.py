"""Requests to Wikidata and Wikipedia: identified, paced, retried and kept."""

import json
import time
from collections.abc import Mapping
from http.client import HTTPException
from importlib.metadata import version
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import Request, urlopen

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from agentsim.errors import InputError, RunStopped
from agentsim.personas.fetched import Fetched
from agentsim.util.http import retry_after

_TRIES = 5
_TIMEOUT_SECONDS = 90
# The services' rules for a refusal that names no time. Ignoring them brings a ban.
_RATE_LIMIT_SECONDS = 60
_LAG_SECONDS = 5


class _Passing(Exception):
    def __init__(self, problem: str, wait: float | None = None) -> None:
        super().__init__(problem)
        self.wait = wait


class Wikimedia:
    def __init__(self, contact: str | None, per_minute: float, fetched: Fetched) -> None:
        self._contact, self._fetched = contact, fetched
        self._gap = 60 / per_minute
        self._free_at = 0.0

    def get(self, address: str, parameters: Mapping[str, Any], needs: str) -> dict[str, Any]:
        """A JSON response that has the key `needs`. It is kept by query, since endpoints move."""
        query = urlencode(parameters)
        if query not in self._fetched.responses:
            if self._fetched.is_final:
                raise InputError("the replayed run did not fetch these characters; use its [personas]")
            retrying = Retrying(
                stop=stop_after_attempt(_TRIES),
                wait=_wait,
                retry=retry_if_exception_type(_Passing),
                reraise=True,
            )
            try:
                self._fetched.responses[query] = retrying(self._request, f"{address}?{query}", needs)
            except _Passing as problem:
                raise RunStopped(
                    f"{urlsplit(address).netloc} failed ({problem}); run again to resume"
                ) from None
        response: dict[str, Any] = json.loads(self._fetched.responses[query])
        return response

    def _request(self, url: str, needs: str) -> str:
        if not self._contact or not self._contact.isascii() or not self._contact.isprintable():
            raise InputError('Wikimedia needs to know who is asking; set contact = "your e-mail address"')
        time.sleep(max(0, self._free_at - time.monotonic()))
        self._free_at = time.monotonic() + self._gap
        headers = {
            "User-Agent": f"agentsim/{version('agentsim')} ({self._contact}) Python-urllib",
            "Accept": "application/sparql-results+json, application/json",
        }
        try:
            with urlopen(Request(url, headers=headers), timeout=_TIMEOUT_SECONDS) as response:
                text, wait = response.read().decode(), retry_after(dict(response.headers))
            content = json.loads(text)
        except HTTPError as error:
            wait = retry_after(dict(error.headers))
            if error.code == 429 or error.code >= 500:
                usual = _RATE_LIMIT_SECONDS if error.code == 429 else None
                raise _Passing(f"HTTP {error.code}", usual if wait is None else wait) from None
            raise InputError(
                f"{urlsplit(url).netloc} refused the request with HTTP {error.code}; check contact, and "
                "sparql_endpoint, since Wikidata is moving its query service"
            ) from None
        except (OSError, HTTPException) as error:
            raise _Passing(str(error)) from None
        except ValueError:
            # A query that times out ends in the middle of its JSON. That is not an empty page.
            raise _Passing("the response was cut short") from None
        code = content.get("error", {}).get("code")
        if code in ("maxlag", "ratelimited"):
            raise _Passing(code, _LAG_SECONDS if wait is None else wait)
        if code or needs not in content:
            raise InputError(f"{urlsplit(url).netloc} gave an unexpected response: {text[:200]!r}")
        return str(text)


def _wait(state: RetryCallState) -> float:
    problem = state.outcome and state.outcome.exception()
    assert isinstance(problem, _Passing)
    return 0.25 * 2.0**state.attempt_number if problem.wait is None else max(0, problem.wait)
