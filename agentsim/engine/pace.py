"""How fast requests may go."""

import asyncio
import time
from collections import deque


class Gate:
    """A limit on requests in flight that halves at a rate limit, and creeps back up to `most`."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._active = 0
        self._era = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def enter(self) -> int:
        """Wait for a place. The result goes to `slow_down` if the request meets a rate limit."""
        while self._active >= int(self._limit):
            self._waiting.append(asyncio.get_running_loop().create_future())
            await self._waiting[-1]
        self._active += 1
        return self._era

    def leave(self) -> None:
        self._active -= 1
        free = int(self._limit) - self._active
        while self._waiting and free > 0:
            if not (waiter := self._waiting.popleft()).done():
                waiter.set_result(None)
                free -= 1

    def slow_down(self, era: int) -> None:
        """Requests that were sent before the last cut say nothing about the new limit."""
        if era == self._era:
            self._era += 1
            self._limit = max(1.0, self._limit / 2)

    def speed_up(self) -> None:
        self._limit = min(self._most, self._limit + 1 / self._limit)


class Rate:
    """Spreads units, such as requests or tokens, evenly over each minute."""

    def __init__(self, per_minute: float) -> None:
        self._seconds_each = 60 / per_minute
        self._free_at = 0.0

    def book(self, units: float) -> float:
        """Take the next turn, and say how many seconds away it is."""
        now = time.monotonic()
        turn = max(now, self._free_at)
        self._free_at = turn + units * self._seconds_each
        return turn - now

    def correct(self, units: float) -> None:
        """Add what a turn took beyond its booking."""
        self._free_at += units * self._seconds_each
