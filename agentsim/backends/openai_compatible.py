"""Self-hosted servers (vLLM, SGLang, llama.cpp) over plain aiohttp."""

import json
from collections.abc import Sequence

import aiohttp
from pydantic_core import to_json

from agentsim.backends.base import Abilities
from agentsim.backends.chat_api import reply_of
from agentsim.backends.credentials import Redactor, named_key
from agentsim.backends.dialects import dialect_of, thinking_budget
from agentsim.backends.faults import Fault, FaultKind, fault_of
from agentsim.backends.server_settings import ServerSettings
from agentsim.model.calls import Call, Reply

_CONNECT_SECONDS = 5


class OpenAICompatibleSettings(ServerSettings):
    kind: str = "openai-compatible"
    api_base: str

    def abilities(self) -> Abilities:
        return Abilities(
            max_n=self.max_n,
            seed=True,
            schema=self.json_schema,
            concurrency=self.concurrency,
            price=self.price,
            neutral_sampling=dialect_of(self).needs_neutral,
            hides_tokens=True,
            thinking_tokens=thinking_budget(self.extra_body or {}),
        )

    def build(self) -> "OpenAICompatible":
        return OpenAICompatible(self)


class OpenAICompatible:
    def __init__(self, settings: OpenAICompatibleSettings) -> None:
        self.abilities = settings.abilities()
        key = named_key(settings.api_key_env)
        self._settings = settings
        self._headers = {"Content-Type": "application/json"}
        if key:
            self._headers["Authorization"] = f"Bearer {key}"
        headers, self._secret_fields = settings.secret_headers(), settings.secret_fields()
        self._headers |= {name.title(): value for name, value in headers.items()}
        self._redact = Redactor(key, *headers.values(), *self._secret_fields.values())
        self._dialect = dialect_of(settings)
        self._url = f"{settings.api_base}/chat/completions"
        self._session: aiohttp.ClientSession | None = None

    async def generate(self, calls: Sequence[Call]) -> list[Reply]:
        (call,) = calls
        body = self._dialect.body(call) | self._dialect.extras(call)
        data = to_json(body | self._secret_fields)
        try:
            # A redirect could carry the key and the personas to another host.
            async with self._open().post(self._url, data=data, allow_redirects=False) as response:
                text = (await response.read()).decode(errors="replace")
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise Fault(FaultKind.UNREACHABLE, str(error)) from None
        except TimeoutError:
            raise Fault(FaultKind.TIMEOUT, f"{self._settings.timeout:g} s passed") from None
        except aiohttp.ClientError as error:
            raise Fault(FaultKind.SERVER, self._redact(str(error))) from None
        if response.status != 200:
            raise fault_of(response.status, self._redact(text), response.headers)
        try:
            completion = json.loads(text)
        except ValueError:
            completion = text
        return [reply_of(completion, body, call, self._redact)]

    def _open(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                headers=self._headers,
                connector=aiohttp.TCPConnector(limit=0),
                timeout=aiohttp.ClientTimeout(self._settings.timeout, sock_connect=_CONNECT_SECONDS),
            )
        return self._session

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()
            self._session = None
