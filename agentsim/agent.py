"""One persona with one backend, for trying things out."""

from itertools import count
from pathlib import Path
from typing import Unpack

from agentsim.asking.chatting import REPLY_TOKENS, reply_in
from agentsim.asking.settings import AskingKeys
from agentsim.backends.presets import BackendLike, backend_table, settings_of
from agentsim.engine.background import Interrupt, in_background, without_blocking
from agentsim.engine.conversation import Conversation
from agentsim.engine.sender import GaveUp, Sender
from agentsim.errors import InputError, RunStopped
from agentsim.model.calls import Chat
from agentsim.model.condition import Interlocutor
from agentsim.model.persona import Persona
from agentsim.model.templates import Template
from agentsim.personas.in_words import in_words
from agentsim.run import Run
from agentsim.study import Study
from agentsim.study.keys import InstrumentLike
from agentsim.util.files import PathLike
from agentsim.util.seeds import digest
from agentsim.util.settings import within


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
        """Answer a free question. It is neither remembered nor stored: for that, see `conversation`."""
        return self._ask(question, next(self._questions_asked), Interrupt())

    async def aask(self, question: str) -> str:
        """`ask` for async code."""
        number = next(self._questions_asked)
        return await without_blocking(lambda interrupt: self._ask(question, number, interrupt))

    def conversation(self, path: PathLike | None = None, name: str = "conversation") -> Conversation:
        """A talk in which the agent remembers what was said.

        With a `path` it is kept in that run's table `turns`, and goes on from what is stored under `name`.
        """
        backend, template = self.backend.seen_from(Path()), Template.load("question", Path(), "free")
        agent = Interlocutor(self.persona.id, self._profile(), self.seed, backend.record(), template)
        return Conversation(agent, backend, None if path is None else Path(path).expanduser(), name)

    def _profile(self) -> str:
        if self.persona.profile:
            return self.persona.profile
        return in_words(self.persona.described(), Template.load("skeleton", Path(), "writing"))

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
        if self.backend.replayed_run():
            raise InputError("free questions are not stored, so they cannot be replayed; use a live backend")
        template = Template.load("question", Path(), "free")
        messages, _ = template.render(profile=self._profile(), question=question)
        backend = self.backend.seen_from(Path()).build()
        sender = Sender(backend, self.backend)
        key = digest("question", self.seed, self.persona.id, messages, number)
        call = sender.features.call(self.persona.id, Chat(messages, REPLY_TOKENS), [key], False)

        async def send() -> str:
            try:
                (reply,) = await interrupt.unless_raised(sender.send([call]))
            except GaveUp as error:
                raise RunStopped(str(error)) from None
            finally:
                await backend.close()
            return reply_in(reply.samples[0])

        return in_background(send(), interrupt)

    def __repr__(self) -> str:
        return f"<Agent {self.persona.id} on {self.backend.model}>"
