"""The OpenAI chat format, as both HTTP backends send and receive it."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from agentsim.backends.faults import Fault, FaultKind, fault_of
from agentsim.backends.server_settings import ServerSettings
from agentsim.model.calls import Call, Chat, DigitToken, Reply, Sample, Usage, estimated_usage

Redact = Callable[[str], str]

_MOST_ALTERNATIVES = 20
_DIGIT = re.compile(r"\s*[0-9]\s*")
_FINISHES = {"length": "length", "max_tokens": "length", "content_filter": "content_filter"}
# The server gave up part-way, so the text is a fragment.
_ABORTED = ("abort", "error", "insufficient_system_resource")


def request_body(settings: ServerSettings, call: Call) -> dict[str, Any]:
    assert isinstance(call.request, Chat)
    body = {"model": settings.model, "messages": call.request.messages, **settings.sampling()}
    if call.request.logprobs:
        # They are stored untempered, and the temperature applies to the draws.
        body.pop("temperature", None)
        body |= {"logprobs": True, "top_logprobs": _MOST_ALTERNATIVES}
    if len(call.keys) > 1:
        body["n"] = len(call.keys)
    if call.seed is not None:
        body["seed"] = call.seed
    if call.max_tokens is not None:
        body["max_tokens"] = call.max_tokens
    if call.use_schema:
        schema = {"name": "answers", "strict": True, "schema": call.request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


def reply_of(response: Any, body: Mapping[str, Any], call: Call, redact: Redact) -> Reply:
    """The reply in a chat completion. Some gateways send their errors with status 200."""
    try:
        if error := response.get("error"):
            code = error.get("code") if isinstance(error, dict) else None
            raise fault_of(code if isinstance(code, int) else 500, redact(str(error)), {})
        samples = [_sample(choice, redact) for choice in response["choices"]]
        usage = _usage(response.get("usage") or {}, call, samples)
    except (AttributeError, KeyError, TypeError, ValueError):
        samples = []
    if not samples:
        start = redact(str(response))[:200]
        raise Fault(FaultKind.SERVER, f"the reply is not a chat completion: {start}")
    parameters = {key: value for key, value in body.items() if key not in ("model", "messages")}
    if "response_format" in parameters:
        parameters["response_format"] = "json_schema"
    model = response.get("model")
    return Reply(samples, redact(str(model)) if model else None, usage, None, parameters)


def _sample(choice: Mapping[str, Any], redact: Redact) -> Sample:
    message = choice["message"]
    text = message.get("content") or ""
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part.get("type") == "text")
    reason = choice.get("finish_reason") or ""
    finish = "length" if reason in _ABORTED else _FINISHES.get(reason, "stop")
    refusal = message.get("refusal") or (message.get("provider_specific_fields") or {}).get("refusal")
    if refusal and not text:
        text, finish = refusal, "refusal"
    # Half of a surrogate pair is valid in JSON, but cannot be stored.
    text = redact(text.encode(errors="replace").decode())
    tokens = (choice.get("logprobs") or {}).get("content")
    has_alternatives = tokens and any(token.get("top_logprobs") for token in tokens)
    return Sample(text, finish, None, _digit_tokens(tokens, text) if has_alternatives else None)


def _digit_tokens(tokens: Any, text: str) -> list[DigitToken]:
    """Matched to the text's digits from its end, since the tokens may begin with hidden reasoning."""
    places = [digit.start() for digit in re.finditer("[0-9]", text)]
    found: list[DigitToken] = []
    for token in reversed(tokens):
        # A piece of a multi-byte letter is written as an escape, whose digits are not the text's.
        digits = [] if re.search(r"\\x|<0x|<\|", token["token"]) else re.findall("[0-9]", token["token"])
        for digit in reversed(digits):
            if not places or text[places[-1]] != digit:
                return found
            place = places.pop()
            if _DIGIT.fullmatch(token["token"]):
                others = (other for other in token["top_logprobs"] if _DIGIT.fullmatch(other["token"]))
                found.append(DigitToken(place, [(int(other["token"]), other["logprob"]) for other in others]))
    return found


def _usage(usage: Mapping[str, Any], call: Call, samples: list[Sample]) -> Usage:
    if not usage.get("prompt_tokens"):
        return estimated_usage(call, samples)
    sent = int(usage["prompt_tokens"])
    reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
    # Some providers leave reasoning out of completion_tokens, but none out of the total.
    received = max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - sent)
    if reasoning > received:
        received += reasoning
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    return Usage(sent, int(received), int(reasoning), int(cached))
