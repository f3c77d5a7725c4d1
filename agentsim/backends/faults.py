"""What went wrong with a request, in terms that decide what happens next."""

import re
from collections.abc import Mapping
from enum import StrEnum

from agentsim.util.http import retry_after


class FaultKind(StrEnum):
    UNREACHABLE = "the server cannot be reached"
    TIMEOUT = "the server did not reply in time"
    SERVER = "the server failed"
    RATE_LIMIT = "the server is limiting the rate"
    KEY = "the server refused the API key"
    QUOTA = "the quota or credit is used up"
    NOT_FOUND = "the server has no such model or address"
    REJECTED = "the server rejected the request"
    BLOCKED = "a proxy or firewall turned the request away"
    TOO_LONG = "too_long"
    FILTERED = "filtered"


class Fault(Exception):
    def __init__(
        self, kind: FaultKind, message: str, retry_after: float | None = None, status: int | None = None
    ) -> None:
        super().__init__(kind, message, retry_after)
        self.kind, self.message, self.retry_after, self.status = kind, message, retry_after, status

    @property
    def may_be_billed(self) -> bool:
        """Whether the model may have done the work, and only its reply was lost."""
        is_lost = self.kind is FaultKind.SERVER and self.status in (None, 504, 524)
        return is_lost or self.kind is FaultKind.TIMEOUT

    @property
    def says_it_is_down(self) -> bool:
        """A gateway whose server is restarting gives one of these."""
        return self.kind is FaultKind.NOT_FOUND or (self.status or 0) > 501

    @property
    def is_final(self) -> bool:
        """Whether this one request can never succeed, though others may."""
        return self.kind in (FaultKind.TOO_LONG, FaultKind.FILTERED)

    def __str__(self) -> str:
        return f"{self.kind} ({self.message})"


_KEY = r"api[_ ]key (?:is )?(?:not valid|invalid|expired)|api_key_invalid|(?:invalid|incorrect)[_ ]api"
_QUOTA = r"insufficient[_ ](?:quota|balance|credit)|credit balance|hard[_ ]limit|perday|usage limits"
_FILTERED = r"content[_ ]?(?:filter|policy|management|exists risk)|moderation|flagged|invalid_prompt"
_TOO_LONG = (
    r"context[_ ]?(?:length|window|size)|(?:prompt|input) is too long|maximum model length"
    r"|input token count|too many (?:input )?tokens|string_above_max_length"
)
# Some self-hosted servers refuse these features with a 500.
_FEATURE = r"only one completion choice|response_format|json[_ ]schema|grammar"
# A page, or a web server's stock phrase, comes from something in front of the model.
_PAGE = r"<(?:!doctype|html|head|body|title|h1)\b|^[^{]*(?:entity|payload|content) too large[^{]*$"
_PAGE_KINDS = {
    401: FaultKind.KEY,
    404: FaultKind.NOT_FOUND,
    405: FaultKind.NOT_FOUND,
    408: FaultKind.TIMEOUT,
    429: FaultKind.RATE_LIMIT,
}


def fault_of(status: int, message: str, headers: Mapping[str, str]) -> Fault:
    """Classify an HTTP error. Providers differ in their statuses, so the words count too."""

    def says(pattern: str) -> bool:
        return re.search(pattern, message, re.I) is not None

    wait = retry_after(headers, message)
    if status >= 400 and says(_PAGE):
        # Its words say nothing of the prompt, so it is never a final answer.
        kind = _PAGE_KINDS.get(status, FaultKind.SERVER if status >= 500 else FaultKind.BLOCKED)
        message = re.sub(r"(?is)<(style|script).*?</\1>|<[^>]*>", " ", message)
    elif status == 402 or says(_QUOTA) or (says("exceeded your current quota") and wait is None):
        kind = FaultKind.QUOTA
    elif status == 429:
        # No wait helps a request that is larger than a whole minute's allowance.
        kind = FaultKind.REJECTED if says("request too large") else FaultKind.RATE_LIMIT
    elif status < 500 and says(_FILTERED):
        kind = FaultKind.FILTERED
    elif status in (401, 403) or says(_KEY):
        kind = FaultKind.KEY
    elif status == 413 or (says(_TOO_LONG) and status <= 500):
        kind = FaultKind.TOO_LONG
    elif status in (404, 405) or 300 <= status < 400:
        kind = FaultKind.NOT_FOUND
    elif status == 408:
        kind = FaultKind.TIMEOUT
    elif status in (409, 425) or (status >= 500 and status != 501 and not says(_FEATURE)):
        kind = FaultKind.SERVER
    else:
        kind = FaultKind.REJECTED
    return Fault(kind, f"HTTP {status}: {' '.join(message.split())[:400]}", wait, status)
