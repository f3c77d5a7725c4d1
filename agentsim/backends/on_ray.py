"""Backends hosted by Ray actors. The plan, budget, rates and run file stay in this process."""

import asyncio
import logging
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

from agentsim.backends import local
from agentsim.backends.base import Backend, Scorer
from agentsim.backends.faults import Fault, FaultKind
from agentsim.backends.settings import BackendSettings
from agentsim.errors import AgentsimError, InputError, RunStopped
from agentsim.model.calls import Call, Reply, Scoring

# One process serves about this many requests in flight before its CPU is the limit.
_REQUESTS_FOR_AN_ACTOR = 8


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Join a cluster or, for "local", start one that stays on loopback and reports nothing."""
    if not find_spec("ray"):
        raise InputError("Ray needs the extra 'ray'; in agentsim's folder, run pip install \".[ray]\"")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == "local":
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system: bind to loopback
    import ray

    if ray.is_initialized():  # by the user, who also ends it
        yield
        return
    options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        with ExitStack() as stack:
            if address == "local":
                _switch_off_the_api_server(stack)
                options["include_dashboard"] = False
            ray.init(address, **options)
    except (ConnectionError, ValueError) as error:
        raise RunStopped(
            f"the Ray cluster at {address} cannot be joined ({error}); check its address"
        ) from None
    try:
        yield
    finally:
        ray.shutdown()


def _switch_off_the_api_server(stack: ExitStack) -> None:
    """Even with no dashboard and no usage reports, it probes the clouds' metadata addresses."""
    try:
        stack.enter_context(patch("ray._private.node.Node.start_api_server"))
    except (AttributeError, ImportError):
        raise RunStopped(
            "with this release of Ray, a local cluster cannot be kept from contacting other hosts; "
            "start one yourself with `ray start --head`, and give its address to --ray"
        ) from None


class _Worker:
    """Errors travel as values, since Ray would wrap and log one that is raised."""

    def __init__(self, settings: BackendSettings) -> None:
        self._settings = settings
        self._backend: Backend | None = None

    async def serve(self, calls: Sequence[Call]) -> list[Reply] | Exception:
        try:
            self._backend = backend = self._backend or self._settings.build()
            if calls and isinstance(calls[0].request, Scoring):
                assert isinstance(backend, Scorer)
                return await backend.score(calls)
            return await backend.generate(calls) if calls else []
        except (Fault, AgentsimError) as error:
            return error


class OnRay:
    """A local model gets an actor for each GPU, or for each machine if there is none."""

    def __init__(self, settings: BackendSettings) -> None:
        import ray

        self._settings, self.abilities = settings, settings.abilities()
        resources: dict[str, float] = ray.cluster_resources()
        self._needs: dict[str, Any] = {"num_cpus": 0, "scheduling_strategy": "SPREAD"}
        if not isinstance(settings, local.LocalSettings):
            count = min(
                int(resources.get("CPU", 1)), math.ceil(settings.concurrency / _REQUESTS_FOR_AN_ACTOR)
            )
        elif resources.get("GPU") and settings.device != "cpu":
            count, self._needs = int(resources["GPU"]), {"num_cpus": 0, "num_gpus": 1}
        else:
            cores = [own for node in ray.nodes() if node["Alive"] and (own := node["Resources"].get("CPU"))]
            count, self._needs["num_cpus"] = len(cores), min(cores)
        if isinstance(settings, local.LocalSettings):
            self.abilities = replace(local.abilities(has_gpu="num_gpus" in self._needs), concurrency=count)
        self._load = [0] * max(1, count)
        self._actors: dict[int, Any] = {}
        # A worker reads its own environment, so a missing key or model shows only there.
        checker = self._start()
        try:
            if isinstance(problem := ray.get(checker.serve.remote([])), Exception):
                raise problem
        finally:
            ray.kill(checker)

    def _start(self) -> Any:
        import ray

        actor: Any = ray.remote(_Worker)
        return actor.options(max_concurrency=self._settings.concurrency, **self._needs).remote(self._settings)

    async def generate(self, calls: Sequence[Call]) -> list[Reply]:
        from ray.exceptions import RayActorError

        place = self._load.index(min(self._load))
        actor = self._actors[place] = self._actors.get(place) or self._start()
        self._load[place] += 1
        try:
            outcome: list[Reply] | Exception = await asyncio.wrap_future(
                actor.serve.remote(list(calls)).future()
            )
        except RayActorError:
            if self._actors.get(place) is actor:
                del self._actors[place]  # the next call starts another
            raise Fault(FaultKind.SERVER, "a Ray worker died") from None
        finally:
            self._load[place] -= 1
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    score = generate

    async def close(self) -> None:
        import ray

        while self._actors:
            ray.kill(self._actors.popitem()[1])
