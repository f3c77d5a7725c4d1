"""The user's own function, from a list of messages to the reply's text."""

import asyncio
import inspect
import sys
import uuid
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias

from pydantic import Field, model_validator

from agentsim.backends.base import Abilities
from agentsim.backends.credentials import Redactor
from agentsim.backends.faults import Fault
from agentsim.backends.settings import BackendSettings
from agentsim.errors import InputError, RunStopped
from agentsim.model.calls import Call, Chat, Messages, Reply, Sample, estimated_usage
from agentsim.util.settings import Keys

ChatFunction: TypeAlias = Callable[[Messages], str | Awaitable[str]]

_THIS_PROCESS = uuid.uuid4().hex


class FunctionSettings(BackendSettings):
    kind: str = "function"
    function: ChatFunction = Field(exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _named_after_the_function(cls, keys: Keys) -> Keys:
        function = keys.get("function")
        name = getattr(function, "__name__", type(function).__name__)
        return {"model": name, **keys}

    def address(self) -> str:
        """A lambda or a closure is the same as another only where it is the very same object."""
        function: Any = self.function
        module, name = getattr(function, "__module__", ""), getattr(function, "__name__", "")
        if getattr(sys.modules.get(module), name, None) is function:
            return f"{module}.{name}"
        parts = (function.__self__, function.__func__) if inspect.ismethod(function) else (function,)
        return "/".join([_THIS_PROCESS, *(str(id(part)) for part in parts)])

    def build(self) -> "FunctionBackend":
        return FunctionBackend(self.function, self)


class FunctionBackend:
    """A plain function is called from one thread, unless `concurrency` is set: it may not be thread-safe."""

    def __init__(self, function: ChatFunction, settings: BackendSettings) -> None:
        self._function, self._name = function, settings.model
        self._is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        is_shared = self._is_async or "concurrency" in settings.model_fields_set
        self.abilities = Abilities(
            logprobs=False, concurrency=settings.concurrency if is_shared else 1, price=settings.price
        )
        self._threads: ThreadPoolExecutor | None = None

    async def generate(self, calls: Sequence[Call]) -> list[Reply]:
        (call,) = calls
        assert isinstance(call.request, Chat)
        try:
            text = await self._call([dict(message) for message in call.request.messages])
        except Fault:
            raise
        except Exception as error:
            problem = Redactor(None)(f"{type(error).__name__}: {error}")
            raise RunStopped(
                f"the backend {self._name} failed ({problem}); mend it, then run again to resume"
            ) from error
        if not isinstance(text, str):
            raise InputError(
                f"the backend {self._name} returned a {type(text).__name__}; return the reply's text"
            )
        samples = [Sample(text.encode(errors="replace").decode())]
        return [Reply(samples, self._name, estimated_usage(call, samples))]

    async def _call(self, messages: Messages) -> object:
        if self._is_async:
            outcome = self._function(messages)
        else:
            self._threads = self._threads or ThreadPoolExecutor(self.abilities.concurrency)
            outcome = await asyncio.wrap_future(self._threads.submit(self._function, messages))
        return await outcome if inspect.isawaitable(outcome) else outcome

    async def close(self) -> None:
        if self._threads:
            self._threads.shutdown(wait=False, cancel_futures=True)
            self._threads = None
