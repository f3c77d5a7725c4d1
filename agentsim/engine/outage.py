"""Telling a server that is down from a request that it cannot serve."""

import logging
import time

from agentsim.backends import Fault, FaultKind

log = logging.getLogger(__name__)

# With this many personas failing, and nothing sent since then answered, the fault is not theirs.
_PERSONAS_OF_AN_OUTAGE = 3
_QUIET_SECONDS = 2
_SECONDS_BETWEEN_NOTICES = 30


class Health:
    """What is known of one server since the run was started."""

    def __init__(self) -> None:
        self.has_answered = False
        self._replied_at = time.monotonic()
        self._last_answered_sent_at = 0.0
        self._first_failures: dict[str, float] = {}
        self._down_since: float | None = None
        self._told_at: float | None = None

    @property
    def seconds_down(self) -> float:
        """Since the first failure after the last reply."""
        return 0 if self._down_since is None else time.monotonic() - self._down_since

    def replied(self, persona: str, sent_at: float) -> None:
        if self._told_at is not None and self.seconds_down > _QUIET_SECONDS:
            log.warning("The server answers again.")
        self.has_answered, self._replied_at, self._down_since = True, time.monotonic(), None
        self._last_answered_sent_at = max(self._last_answered_sent_at, sent_at)
        self._first_failures.pop(persona, None)

    def failed(self, persona: str) -> None:
        now = time.monotonic()
        self._first_failures.setdefault(persona, now)
        self._down_since = self._down_since or now

    def is_down(self, persona: str, fault: Fault) -> bool:
        """Whether a server that has answered is now failing everyone, and so is worth waiting for."""
        if not self.has_answered:
            return False
        if fault.kind is FaultKind.UNREACHABLE:
            return True
        unexplained = {name for name, at in self._first_failures.items() if at > self._last_answered_sent_at}
        return persona in unexplained and (
            fault.says_it_is_down or len(unexplained) >= _PERSONAS_OF_AN_OUTAGE
        )

    def show(self, fault: Fault) -> None:
        """Say now and then why nothing is happening."""
        now = time.monotonic()
        is_due = self._told_at is None or now - self._told_at > _SECONDS_BETWEEN_NOTICES
        if is_due and now - self._replied_at > _QUIET_SECONDS:
            self._told_at = now
            log.warning(
                "No reply for %.0f s, and still trying. Last error: %s", now - self._replied_at, fault
            )
