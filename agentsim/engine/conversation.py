"""A user's conversation with one agent, collected as any other samples are."""

from dataclasses import replace
from pathlib import Path

from agentsim.asking.chatting import Exchange
from agentsim.backends import BackendSettings
from agentsim.engine.background import Interrupt, in_background, without_blocking
from agentsim.engine.dispatcher import Dispatcher, Job
from agentsim.engine.enrolment import versions
from agentsim.engine.sender import Sender
from agentsim.errors import InputError, RunStopped, unknown
from agentsim.model.condition import Interlocutor
from agentsim.store.format import Scratch
from agentsim.store.reader import Reader, open_reader
from agentsim.store.writer import open_writer
from agentsim.util import limits


class Conversation:
    """Made by `Agent.conversation`. The agent remembers all that has been said in it."""

    def __init__(self, agent: Interlocutor, backend: BackendSettings, path: Path | None, name: str) -> None:
        if not name.strip():
            raise InputError("a conversation needs a name; give it one")
        if path is None:
            self._scratch = Scratch()
            path = self._scratch.path
        self._path, self._name, self._backend = path.absolute(), name, backend
        self._agent = self._enrol(_as_replayed(agent, backend, name))
        self._reached = 0  # how many of the stored turns this object has been through

    def ask(self, question: str) -> str:
        """The agent's reply. Stored questions, asked again from the first on, get their stored replies."""
        return self._ask(question, Interrupt())

    async def aask(self, question: str) -> str:
        """`ask` for async code."""
        return await without_blocking(lambda interrupt: self._ask(question, interrupt))

    @property
    def history(self) -> list[tuple[str, str]]:
        """Each question with its reply."""
        with open_reader(self._path) as store:
            said = self._said(store)
        return list(zip(said[::2], said[1::2], strict=True))

    def _said(self, store: Reader) -> list[str]:
        return [turn.text or "" for turn in store.turns(self._name)]

    def _enrol(self, agent: Interlocutor) -> Interlocutor:
        with open_writer(self._path) as store:
            if self._name in store.names() or store.shard():
                raise InputError(
                    f"{self._path} is a shard, or has a condition named {self._name!r}; "
                    "give the conversation another name or another file"
                )
            stored = store.conversations().get(self._name)
            if stored and store.has_spoken(self._name):
                if unlike := stored.unlike(agent):
                    raise InputError(
                        f"the conversation {self._name!r} in {self._path} was held with another {unlike}; "
                        'begin a new one, as in name="second"'
                    )
                agent = replace(agent, template=stored.template)
            store.define_conversation(self._name, agent)
            store.add_collection(versions(*self._backend.libraries), {"conversation": self._name})
            store.commit()
        return agent

    def _ask(self, question: str, interrupt: Interrupt) -> str:
        if not isinstance(question, str) or not question.strip() or len(question) > limits.TEXT_CHARACTERS:
            raise InputError(f"a question is text of 1 to {limits.TEXT_CHARACTERS:,} characters")
        with open_writer(self._path) as store:
            said = self._said(store)
            if said[self._reached : self._reached + 1] != [question]:
                if 0 < self._reached < len(said):
                    raise InputError(
                        f"the conversation {self._name!r} went on otherwise from here, with "
                        f'{said[self._reached]!r:.80}; for a branch, begin one with name="second"'
                    )
                self._reached = len(said)
                backend = self._backend.build()
                dispatcher = Dispatcher(
                    backend,
                    Sender(backend, self._backend),
                    self._agent.model,
                    store,
                    None,
                    lambda _: None,
                    store.has_spoken,
                )
                job = Job([self._agent.persona], [Exchange(self._name, self._agent, said, question)])
                in_background(dispatcher.run(iter([job]), interrupt), interrupt)
                if dispatcher.gave_up:
                    raise RunStopped(dispatcher.gave_up)
                said = self._said(store)
        self._reached += 2
        return said[self._reached - 1]

    def __repr__(self) -> str:
        return f"<Conversation {self._name!r} with {self._agent.persona}>"


def _as_replayed(agent: Interlocutor, backend: BackendSettings, name: str) -> Interlocutor:
    """With the model and the template under which a replayed conversation's samples were keyed."""
    replayed = backend.replayed_run()
    if not replayed:
        return agent
    with open_reader(replayed) as old:
        held = old.conversations()
    if name not in held:
        raise unknown("conversation", name, held)
    return replace(agent, model=replace(held[name].model, kind=backend.kind), template=held[name].template)
