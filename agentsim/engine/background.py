"""One event loop in a thread of its own, on which every run is collected.

So a run works alike in a script, in a notebook whose loop is busy and under async code, and HTTP
clients that are tied to their loop stay usable from one run to the next.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass
class Interrupt:
    """Requests to stop, from any thread. The first waits for paid replies; the second does not."""

    count: int = 0

    async def unless_raised(self, work: Coroutine[Any, Any, T]) -> T:
        """Await `work`, and drop it at the first request to stop."""
        task = asyncio.create_task(work)
        while not task.done() and not self.count:
            await asyncio.wait([task], timeout=0.2)
        task.cancel()
        return await task


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """By process, since a fork leaves the thread behind."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="agentsim", daemon=True).start()
    return loop


_STARTING = threading.Lock()


def in_background(work: Coroutine[Any, Any, T], interrupt: Interrupt) -> T:
    """Wait for `work`. On Ctrl-C, let it wind down before raising `KeyboardInterrupt`."""
    with _STARTING:
        loop = _loop(os.getpid())
    future = asyncio.run_coroutine_threadsafe(work, loop)
    pressed = 0
    while not future.done() and pressed < 3:
        try:
            wait([future], timeout=1)  # Windows delivers Ctrl-C only between waits
        except KeyboardInterrupt:
            interrupt.count = pressed = pressed + 1
    if pressed:
        raise KeyboardInterrupt
    return future.result()


async def without_blocking(work: Callable[[Interrupt], T]) -> T:
    """Run blocking `work` for async code. Cancelling it is the same as Ctrl-C."""
    interrupt = Interrupt()
    thread = ThreadPoolExecutor(1)
    future = asyncio.wrap_future(thread.submit(work, interrupt))
    thread.shutdown(wait=False)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        interrupt.count += 1
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError:
            interrupt.count += 1
        await asyncio.gather(future, return_exceptions=True)
        raise
