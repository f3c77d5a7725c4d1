"""Any provider that LiteLLM routes to."""

import asyncio
import json
import os
import re
from collections.abc import Sequence
from typing import Any

from agentsim.backends.base import Abilities, Price
from agentsim.backends.chat_api import reply_of
from agentsim.backends.credentials import Redactor, missing_key, named_key
from agentsim.backends.dialects import dialect_of, thinking_budget
from agentsim.backends.faults import Fault, FaultKind, fault_of
from agentsim.backends.litellm_import import quiet_litellm
from agentsim.backends.server_settings import ServerSettings
from agentsim.errors import InputError
from agentsim.model.calls import Call, Reply

_UNREACHABLE = re.compile(
    r"cannot connect to host|connection refused|all connection attempts failed|connection timeout", re.I
)
_LOST = re.compile(
    r"server disconnected|connection (?:reset|closed|error)|peer closed"
    r"|payload is not completed|invalid response",
    re.I,
)
# Models that refuse an n which LiteLLM would send, by provider and name.
_MOST_N = {
    r"(?:gemini|vertex_ai\w*)/gemini-(?:[3-9]|\d\d|.*latest)": 1,
    r"(?:openai|azure)/(?:gpt-[5-9]|o\d)": 8,
    r"deepseek/": 1,
}


class LiteLLMSettings(ServerSettings):
    kind: str = "litellm"
    libraries = ("litellm",)

    def abilities(self) -> Abilities:
        return Route(self).abilities()

    def build(self) -> "LiteLLM":
        return LiteLLM(self)


class Route:
    """A model as LiteLLM knows it. Building one calls nothing and needs no key."""

    def __init__(self, settings: LiteLLMSettings) -> None:
        self.litellm = quiet_litellm()
        self.settings = settings
        try:
            self.name, self.provider = self.litellm.get_llm_provider(settings.model)[:2]
        except self.litellm.BadRequestError:
            raise InputError(
                f"LiteLLM knows no provider for the model {settings.model!r}; put one before it, "
                f"as in 'openai/{settings.model}', or 'hosted_vllm/...' for your own server"
            ) from None
        entries = map(self.litellm.model_cost.get, (f"{self.provider}/{self.name}", self.name))
        self.entry: dict[str, Any] = next(
            (e for e in entries if e and e.get("litellm_provider", "").startswith(self.provider)), {}
        )
        self.dialect = dialect_of(settings, self.provider)

    def abilities(self) -> Abilities:
        for name, value in self.settings.sampling().items():
            if not self._takes(**{name: value}):
                raise InputError(
                    f"{self.settings.model} does not take {name} = {value!r}; remove it from the "
                    "backend, or choose another model"
                )
        known = self.litellm.get_supported_openai_params(self.name, self.provider) or []
        schema = "response_format" in known and self.entry.get("supports_response_schema", not self.entry)
        return Abilities(
            max_n=self._max_n(),
            seed=self._takes(seed=1),
            schema=self.settings.json_schema and bool(schema),
            logprobs=self._takes(logprobs=True, top_logprobs=20),
            concurrency=self.settings.concurrency,
            price=self.settings.price or self._listed_price(),
            neutral_sampling=self.dialect.needs_neutral,
            hides_tokens=True,
            thinking_tokens=self._thinking_tokens(),
        )

    def _max_n(self) -> int:
        if not self._takes(n=2):
            return 1
        limits = [n for pattern, n in _MOST_N.items() if re.match(pattern, f"{self.provider}/{self.name}")]
        return min([self.settings.max_n, *limits])

    def _thinking_tokens(self) -> int:
        tokens = thinking_budget(self._mapped() | (self.settings.extra_body or {}))
        if self.settings.max_tokens and self.settings.max_tokens <= tokens:
            raise InputError(
                f"{self.settings.model} sets {tokens:,} tokens aside for thinking, so max_tokens must be "
                "larger; raise or remove it"
            )
        return tokens

    def _mapped(self, **parameter: Any) -> dict[str, Any]:
        """What LiteLLM would send for the parameter."""
        keys = {"reasoning_effort": self.settings.reasoning_effort} | parameter
        return dict(
            self.litellm.utils.get_optional_params(model=self.name, custom_llm_provider=self.provider, **keys)
        )

    def _takes(self, **parameter: Any) -> bool:
        try:
            self._mapped(**parameter)
        except (self.litellm.BadRequestError, ValueError):
            return False
        return True

    def _listed_price(self) -> Price | None:
        prices = [self.entry.get(f"{side}_cost_per_token") or 0 for side in ("input", "output")]
        # The list has zero for prices that it does not know.
        return Price(input=prices[0] * 1e6, output=prices[1] * 1e6) if all(prices) else None

    def connection(self) -> dict[str, Any]:
        """The arguments that say where a request goes. A missing key is an error here."""
        key = named_key(self.settings.api_key_env)
        if key is None:
            absent = self.litellm.validate_environment(self.settings.model)["missing_keys"]
            if variables := [name for name in absent if name.endswith("_API_KEY")]:
                raise missing_key(min(variables))
        connection: dict[str, Any] = {
            "api_base": self.settings.api_base,
            "api_key": key,
            "timeout": self.settings.timeout,
            "max_retries": 0,  # the engine is the only retry layer
        }
        if headers := self.settings.secret_headers():
            connection["extra_headers"] = headers
        return connection

    def redactor(self) -> Redactor:
        """Unless the study names a key, LiteLLM sends one of those in the environment."""
        key = named_key(self.settings.api_key_env)
        keys = [key] if key else [value for name, value in os.environ.items() if name.endswith("_API_KEY")]
        return Redactor(
            *keys, *self.settings.secret_headers().values(), *self.settings.secret_fields().values()
        )


def fault_of_error(error: Exception, redact: Redactor) -> Fault:
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    for cause in causes:
        if _UNREACHABLE.search(str(cause)):
            return Fault(FaultKind.UNREACHABLE, redact(str(cause).splitlines()[0]))
    message = re.sub(r"litellm\.\w+: ", "", f"{error} {getattr(error, 'body', None) or ''}")
    headers = getattr(error, "litellm_response_headers", None) or {}
    # LiteLLM turns statuses that it does not expect, such as 402, into a 500 of its own.
    statuses = [getattr(cause, "status_code", None) for cause in causes]
    status = next((s for s in reversed(statuses) if isinstance(s, int) and s >= 300), 500)
    fault = fault_of(status, redact(message), headers)
    if status == 500 and _LOST.search(message):
        fault.status = None  # it is LiteLLM's own, and not the server's
    return fault


def _completion_in(raw: Any) -> dict[str, Any] | None:
    try:
        parsed = json.loads(raw)
    except (TypeError, ValueError):
        return None
    return parsed if isinstance(parsed, dict) and parsed.get("choices") else None


class LiteLLM:
    def __init__(self, settings: LiteLLMSettings) -> None:
        self._route = Route(settings)
        self._settings = settings
        self.abilities = self._route.abilities()
        self._connection = self._route.connection()
        self._redact = self._route.redactor()
        self._secret_fields = settings.secret_fields()

    async def generate(self, calls: Sequence[Call]) -> list[Reply]:
        import openai

        (call,) = calls
        dialect = self._route.dialect
        body, extras = dialect.body(call), dialect.extras(call)
        arguments = body | self._connection
        if sent := dialect.as_sent(extras, body) | self._secret_fields:
            arguments["extra_body"] = sent
        if extras:
            body["extra_body"] = extras
        # LiteLLM edits messages in place, and a retry must send the same ones.
        first, *rest = (dict(message) for message in body["messages"])
        if call.cache_prefix and self._route.provider == "anthropic":
            block = {"type": "text", "text": first["content"], "cache_control": {"type": "ephemeral"}}
            first["content"] = [block]
        arguments["messages"] = [first, *rest]
        logged: dict[str, Any] = {}
        arguments["logger_fn"] = lambda details: logged.update(raw=details.get("original_response"))
        try:
            # LiteLLM's own timeout is for each read, so a reply that trickles in would never end.
            async with asyncio.timeout(self._settings.timeout):
                response = await self._route.litellm.acompletion(
                    **arguments, drop_params=False, caching=False
                )
        except TimeoutError:
            fault = Fault(FaultKind.TIMEOUT, f"{self._settings.timeout:g} s passed")
        except openai.APIError as error:
            # LiteLLM discards a whole reply for one choice that is null.
            if completion := _completion_in(logged.get("raw")):
                reply = reply_of(completion, body, call, self._redact)
                reply.model = None  # it would be spelled unlike those that LiteLLM passes on
                return [reply]
            fault = fault_of_error(error, self._redact)
        else:
            reply = reply_of(response.model_dump(warnings=False), body, call, self._redact)
            if self._settings.price is None and self.abilities.price and not reply.usage.estimated:
                # This figure includes the provider's discount for cached tokens. Its name is private,
                # and without it the listed price applies, which is never less.
                reply.usd = getattr(response, "_hidden_params", {}).get("response_cost") or None
            return [reply]
        raise fault  # outside the handler, so that no traceback holds the unredacted error

    async def close(self) -> None:
        """LiteLLM shares its clients across the process, and closes them at exit."""
