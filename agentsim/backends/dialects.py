"""What a request needs on each kind of server, so that the settings that a run records take effect."""

import re
from typing import Any, ClassVar
from urllib.parse import urlsplit

from agentsim.backends.server_settings import ServerSettings
from agentsim.errors import InputError
from agentsim.model.calls import Call, Chat

Fields = dict[str, Any]

_DEEPSEEK_MODEL = re.compile(r"deepseek-(?:flash|chat|reasoner|v\d[\w.]*-(?:flash|pro))")
_OTHER_CAP = "max_completion_tokens"


class Dialect:
    """A hosted provider, which applies the parameters that it is sent and no others."""

    # What switches off whatever else the server would do to the sampling that the user chose.
    neutral: ClassVar[Fields] = {}

    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self._given: Fields = dict(settings.extra_body or {})

    @property
    def needs_neutral(self) -> bool:
        """A study that sets no sampling gets the server's own, as a whole."""
        return bool(self.neutral) and (self.settings.temperature, self.settings.top_p) != (None, None)

    def body(self, call: Call) -> Fields:
        """The fields of OpenAI's format."""
        assert isinstance(call.request, Chat)
        body = {"model": self.settings.model, "messages": call.request.messages, **self.settings.sampling()}
        if call.request.logprobs:
            # They are stored untempered, and the temperature applies to the draws.
            body.pop("temperature", None)
            body |= {"logprobs": True, "top_logprobs": call.alternatives}
        if len(call.keys) > 1:
            body["n"] = len(call.keys)
        if call.seed is not None:
            body["seed"] = call.seed
        if call.max_tokens is not None and _OTHER_CAP not in self._given:
            body["max_tokens"] = call.max_tokens
        if call.renames_cap and "max_tokens" in body:
            body[_OTHER_CAP] = body.pop("max_tokens")
        if call.use_schema:
            schema = {"name": "answers", "strict": True, "schema": call.request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def extras(self, call: Call) -> Fields:
        """The other fields, as a run records them."""
        extras = self._neutral_for(call) | self._given
        if call.max_tokens and isinstance(own := extras.get(_OTHER_CAP), int):
            extras[_OTHER_CAP] = min(own, call.max_tokens)
        return extras

    def as_sent(self, extras: Fields, body: Fields) -> Fields:
        return extras

    def _neutral_for(self, call: Call) -> Fields:
        if not call.is_neutral:
            return {}
        return {name: value for name, value in self.neutral.items() if name not in self.settings.sampling()}


class SelfHosted(Dialect):
    """vLLM takes these from the model's generation_config.json, and llama.cpp has defaults of its own."""

    neutral: ClassVar[Fields] = {"top_p": 1, "top_k": -1, "min_p": 0, "repetition_penalty": 1}


class Ollama(Dialect):
    """Its sampling is one object, `options`, which a field of that name would replace whole."""

    neutral: ClassVar[Fields] = {"top_p": 1, "top_k": 0, "min_p": 0, "repeat_penalty": 1}
    _OPTIONS: ClassVar[dict[str, str]] = {
        "temperature": "temperature",
        "top_p": "top_p",
        "max_tokens": "num_predict",
        "seed": "seed",
    }

    def __init__(self, settings: ServerSettings) -> None:
        super().__init__(settings)
        self._options = self._given.pop("options", {})
        if not isinstance(self._options, dict):
            raise InputError("extra_body.options must be a table, such as {num_ctx = 8192}")
        if "seed" in self._options:
            raise InputError("each request gets a seed of its own; remove extra_body.options.seed")
        for name, option in self._OPTIONS.items():
            if option in self._options and name in settings.sampling():
                raise InputError(f"{name} is set twice; remove extra_body.options.{option}")
        if misplaced := self._given.keys() & {*self.neutral, "num_ctx", "num_predict", "stop"}:
            name = min(misplaced)
            raise InputError(f"Ollama would ignore extra_body.{name}; move it to extra_body.options.{name}")

    def extras(self, call: Call) -> Fields:
        # Otherwise it drops the start of a prompt that does not fit, and with it the persona.
        extras: Fields = {"truncate": False, "shift": False} | self._given
        if options := self._neutral_for(call) | self._options:
            extras["options"] = options
        return extras

    def as_sent(self, extras: Fields, body: Fields) -> Fields:
        own = {option: body[name] for name, option in self._OPTIONS.items() if name in body}
        options = own | extras.get("options", {})
        if "num_predict" in own and not 0 < options["num_predict"] < own["num_predict"]:
            options["num_predict"] = own["num_predict"]
        return extras | {"options": options}


class DeepSeek(Dialect):
    """It thinks unless told not to, and while it thinks it ignores the temperature without an error."""

    neutral: ClassVar[Fields] = {"thinking": {"type": "disabled"}}

    def __init__(self, settings: ServerSettings) -> None:
        super().__init__(settings)
        self._is_left_open = settings.reasoning_effort is None and "thinking" not in self._given
        is_off = (
            settings.reasoning_effort == "none" or self._given.get("thinking") == self.neutral["thinking"]
        )
        thinks = "reasoner" in settings.model or not (self._is_left_open or is_off)
        for name in ("temperature", "top_p"):
            if thinks and name in settings.sampling():
                raise InputError(
                    f"{settings.model} ignores {name} while it thinks; remove {name}, "
                    'or set reasoning_effort = "none"'
                )
        if settings.top_p is not None and "flash" in settings.model:
            raise InputError(f"{settings.model} does not apply top_p as given; remove it")

    @property
    def needs_neutral(self) -> bool:
        return self._is_left_open and super().needs_neutral

    def body(self, call: Call) -> Fields:
        body = super().body(call)
        if self.needs_neutral and not call.is_neutral and "chat" not in self.settings.model:
            # A condition that began with thinking goes on so, and must not record these as used.
            return {name: value for name, value in body.items() if name not in ("temperature", "top_p")}
        return body


_BY_PROVIDER: dict[str, type[Dialect]] = {
    "ollama": Ollama,
    "ollama_chat": Ollama,
    "deepseek": DeepSeek,
    "hosted_vllm": SelfHosted,
    "lm_studio": SelfHosted,
    "llamafile": SelfHosted,
}


def dialect_of(settings: ServerSettings, provider: str | None = None) -> Dialect:
    """By LiteLLM's name for the provider. Without one, it is the user's own server."""
    host = urlsplit(settings.api_base or "").hostname or ""
    if host.endswith("deepseek.com") or (provider is None and _DEEPSEEK_MODEL.fullmatch(settings.model)):
        return DeepSeek(settings)
    return _BY_PROVIDER.get(provider, Dialect)(settings) if provider else SelfHosted(settings)


def thinking_budget(fields: Fields) -> int:
    """The tokens that Anthropic's `thinking` sets aside. It refuses a cap that is not above them."""
    thinking = fields.get("thinking")
    budget = thinking.get("budget_tokens") if isinstance(thinking, dict) else None
    return budget if isinstance(budget, int) else 0
