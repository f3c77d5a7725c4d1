"""Which replies may join a run's answers. The others are stored too, since they were paid for."""

import json

from agentsim.asking.reading.thoughts import has_reasoning
from agentsim.errors import AgentsimError, InputError, RunStopped
from agentsim.model.calls import Call, Chat, Reply
from agentsim.model.condition import Model
from agentsim.store.writer import Writer


class Fitness:
    def __init__(self, model: Model, store: Writer) -> None:
        self._model, self._store = model, store
        self._resolved = store.resolved_models()
        self._has_replies = False
        if model.reported_as:
            for (condition, source), first in self._resolved.items():
                if source == model.source and first in model.reported_as:
                    store.take_up(condition, model)

    def objection(self, condition: str, call: Call, reply: Reply) -> AgentsimError | None:
        if first := self._other_model(condition, reply):
            names = list(dict.fromkeys([*self._model.reported_as, first, reply.model]))
            return RunStopped(
                f"the model behind {self._model.name} has changed from {first} to {reply.model}, and "
                "their answers must not be mixed; point the backend at the first, or start a new run. If "
                f"these are names of one model, set backend.reported_as = {json.dumps(names)}"
            )
        self._has_replies = True
        if isinstance(call.request, Chat) and call.request.logprobs and "replayed" not in reply.parameters:
            return self._to_probabilities(reply)
        return None

    def _to_probabilities(self, reply: Reply) -> InputError | None:
        sample, name = reply.samples[0], self._model.name
        if not sample.failed and (reply.has_reasoned or has_reasoning(sample.text)):
            return InputError(
                f"{name} thinks before it answers, so its token probabilities hold for one thought and not "
                'for the persona; set method = "choice", or turn thinking off (reasoning_effort = "none")'
            )
        if sample.finish == "stop" and sample.text and sample.tokens is None:
            return InputError(
                f'the server gave no token probabilities for {name}; set method = "stated" or "choice"'
            )
        return None

    def _other_model(self, condition: str, reply: Reply) -> str | None:
        """What the provider reported earlier, if that was not this reply's model."""
        key = condition, self._model.source
        if not reply.model or self._resolved.get(key) == reply.model:
            return None
        earlier = {self._resolved[key]} if key in self._resolved else set()
        if not earlier and "replayed" not in reply.parameters:
            # A condition's first call: it may be an earlier one renamed, and be served that one's samples.
            earlier = {model for (_, source), model in self._resolved.items() if source == self._model.source}
        others = [model for model in earlier if not self._model.is_one(model, reply.model)]
        if others and (self._has_replies or self._store.has_anything_of_use()):
            return min(others)
        if others:  # with nothing to mix its answers with, a model that was of no use may be replaced
            self._store.disown(self._model)
            self._resolved = self._store.resolved_models()
        self._resolved.setdefault(key, reply.model)
        return None
