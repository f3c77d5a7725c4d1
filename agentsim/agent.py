"""One persona with one backend, for trying things out."""

import logging
from itertools import count
from pathlib import Path
from typing import Unpack

from agentsim.asking.reading.thoughts import without_reasoning
from agentsim.asking.settings import AskingKeys
from agentsim.asking.writing import in_words
from agentsim.backends.presets import BackendLike, backend_table, settings_of
from agentsim.engine.background import Interrupt, in_background, without_blocking
from agentsim.engine.sender import GaveUp, Sender
from agentsim.errors import InputError, RunStopped
from agentsim.model.calls import Chat
from agentsim.model.persona import Persona
from agentsim.model.templates import Template
from agentsim.run import Run
from agentsim.study import Study
from agentsim.study.keys import InstrumentLike
from agentsim.util.files import PathLike
from agentsim.util.seeds import digest
from agentsim.util.settings import within

log = logging.getLogger(__name__)

_REPLY_TOKENS = 250


class Agent:
    """A persona (or the text of a profile) and a backend (a preset's name, a table or a function)."""

    def __init__(self, persona: Persona | str, backend: BackendLike = "embedded", seed: int = 1) -> None:
        self.persona = Persona("agent", persona) if isinstance(persona, str) else persona
        with within("backend"):
            self._backend_table = backend_table(backend, Path())
            self.backend = settings_of(self._backend_table)
        self.seed = seed
        self._questions_asked = count(1)

    def take(
        self,
        instrument: InstrumentLike,
        repeats: int = 1,
        path: PathLike | None = None,
        **asking: Unpack[AskingKeys],
    ) -> Run:
        """Answer an instrument, as a study of one. Other keywords are those of `[asking]`."""
        return self._study(instrument, repeats, asking).run(path)

    async def atake(
        self,
        instrument: InstrumentLike,
        repeats: int = 1,
        path: PathLike | None = None,
        **asking: Unpack[AskingKeys],
    ) -> Run:
        """`take` for async code."""
        return await self._study(instrument, repeats, asking).arun(path)

    def ask(self, question: str) -> str:
        """Answer a free question. The agent has no memory, and the reply is not stored."""
        return self._ask(question, next(self._questions_asked), Interrupt())

    async def aask(self, question: str) -> str:
        """`ask` for async code."""
        number = next(self._questions_asked)
        return await without_blocking(lambda interrupt: self._ask(question, number, interrupt))

    def _study(self, instrument: InstrumentLike, repeats: int, asking: AskingKeys) -> Study:
        return Study(
            seed=self.seed,
            instrument=instrument,
            repeats=repeats,
            personas=[self.persona],
            backend=self._backend_table,
            asking=asking,
        )

    def _ask(self, question: str, number: int, interrupt: Interrupt) -> str:
        if self.backend.kind == "replay":
            raise InputError("free questions are not stored, so they cannot be replayed; use a live backend")
        profile = self.persona.profile or in_words(self.persona, Template.load("skeleton", Path(), "writing"))
        messages, _ = Template.load("question", Path(), "free").render(profile=profile, question=question)
        backend = self.backend.seen_from(Path()).build()
        sender = Sender(backend, self.backend)
        key = digest("question", self.seed, self.persona.id, messages, number)
        call = sender.features.call(self.persona.id, Chat(messages, _REPLY_TOKENS), [key], False)

        async def send() -> str:
            try:
                (reply,) = await interrupt.unless_raised(sender.send([call]))
            except GaveUp as error:
                raise RunStopped(str(error)) from None
            finally:
                await backend.close()
            sample = reply.samples[0]
            if sample.failed:
                raise InputError(f"the question got no answer ({sample.text}); shorten or reword it")
            if sample.finish in ("length", "content_filter"):
                log.warning("The reply was cut off; if it met the token limit, raise max_tokens.")
            return without_reasoning(sample.text).strip()

        return in_background(send(), interrupt)

    def __repr__(self) -> str:
        return f"<Agent {self.persona.id} on {self.backend.model}>"
