"""The OpenAI chat format, as both HTTP backends receive it."""

import re
from collections.abc import Mapping
from typing import Any

from agentsim.backends.credentials import Redactor
from agentsim.backends.faults import Fault, FaultKind, fault_of
from agentsim.backends.truncation import was_cut
from agentsim.model.calls import Call, Chat, DigitToken, Reply, Sample, Usage, estimated_usage

_DIGIT = re.compile(r"\s*[0-9]\s*")
# The token limit was met, or the server gave up part-way, so the text is a fragment.
_UNFINISHED = re.compile(
    r"length|max_.*tokens|context_window|abort|error|insufficient|timeout|cancel|pause", re.I
)
# More billed tokens than this, beyond one for each byte of the text, were spent on something unseen.
_UNSEEN_TOKENS = 100
# Ollama also speaks this format. There it cuts long prompts, and ignores these fields.
_OLLAMA, _IGNORED_BY_OLLAMA = "fp_ollama", ("top_k", "min_p", "repetition_penalty", "options")


def reply_of(response: Any, body: Mapping[str, Any], call: Call, redact: Redactor) -> Reply:
    """The reply in a chat completion. Some gateways send their errors with status 200."""
    try:
        if error := response.get("error"):
            code = error.get("code") if isinstance(error, dict) else None
            raise fault_of(code if isinstance(code, int) else 500, redact(str(error)), {})
        choices = response["choices"]
        messages = [choice["message"] for choice in choices if choice and choice.get("message") is not None]
        samples = [_sample(choice or {}, redact) for choice in choices] if messages else []
        usage = _usage(response.get("usage") or {}, call, samples)
    except (AttributeError, KeyError, TypeError, ValueError):
        samples = []
    if not samples:
        start = redact(str(response))[:200]
        raise Fault(FaultKind.SERVER, f"the reply is not a chat completion: {start}")

    is_ollama = response.get("system_fingerprint") == _OLLAMA
    unrecorded = ("model", "messages", *(_IGNORED_BY_OLLAMA if is_ollama else ()))
    parameters = {key: value for key, value in body.items() if key not in unrecorded}
    if "response_format" in parameters:
        parameters["response_format"] = "json_schema"
    model = redact.reply(str(response["model"])) if response.get("model") else None
    reply = Reply(_unless_cut(samples, call, usage, is_ollama), model, usage, None, parameters)
    reply.has_reasoned = _has_reasoned(messages[0], samples, usage)
    return reply


def _unless_cut(samples: list[Sample], call: Call, usage: Usage, is_ollama: bool) -> list[Sample]:
    """A model that did not get the whole prompt has not heard the persona, whatever it replies."""
    assert isinstance(call.request, Chat)
    prompt = "".join([message["content"] for message in call.request.messages])
    # A few gateways count cached tokens apart.
    counted = usage.input + (usage.cached if usage.cached > usage.input else 0)
    if usage.estimated or not was_cut(prompt, counted, is_ollama):
        return samples
    problem = f"the server cut a prompt of {len(prompt):,} characters to {counted:,} tokens, and replied"
    return [Sample(f"{problem}: {sample.text}", "too_long") for sample in samples]


def _has_reasoned(message: Mapping[str, Any], samples: list[Sample], usage: Usage) -> bool:
    thought = message.get("reasoning_content") or message.get("reasoning") or ""
    if usage.reasoning or str(thought).strip():
        return True
    return usage.output > sum(len(sample.text.encode()) + _UNSEEN_TOKENS for sample in samples)


def _sample(choice: Mapping[str, Any], redact: Redactor) -> Sample:
    """A choice with no message is an empty reply, which leaves its siblings as they are."""
    message = choice.get("message") or {}
    text = message.get("content") or ""
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part.get("type") == "text")
    finish = _finish(choice)
    refusal = message.get("refusal") or (message.get("provider_specific_fields") or {}).get("refusal")
    if refusal and not text:
        text, finish = refusal, "refusal"
    # Half of a surrogate pair is valid in JSON, but cannot be stored.
    text = redact.reply(text.encode(errors="replace").decode())
    tokens = (choice.get("logprobs") or {}).get("content")
    has_alternatives = tokens and any(token.get("top_logprobs") for token in tokens)
    return Sample(text, finish, None, _digit_tokens(tokens, text) if has_alternatives else None)


def _finish(choice: Mapping[str, Any]) -> str:
    """LiteLLM and gateways report a reason that they do not know as "stop", with the original beside it."""
    reason = choice.get("finish_reason") or "stop"
    native = (choice.get("provider_specific_fields") or choice).get("native_finish_reason")
    if reason == "content_filter":
        return "content_filter"
    if reason == "stop" and not native:
        return "stop"
    return "length" if _UNFINISHED.search(f"{reason} {native}") else "stop"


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
