"""What passes between planning, the engine, the backends and the run file."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeAlias

Messages: TypeAlias = list[dict[str, str]]

# Estimates only: the provider's own count is used wherever it gives one.
CHARACTERS_PER_TOKEN = 4
_CHARACTERS_AROUND_A_REPLY = 40  # a chat template's marks and the prefill, counted as tokens are
MOST_ALTERNATIVES = 20


@dataclass(frozen=True, slots=True)
class Chat:
    """A request for text. `prefill` begins the reply, on backends that allow it."""

    messages: Messages
    reply_tokens: int
    schema: dict[str, Any] | None = None
    prefill: str = ""
    logprobs: bool = False

    @property
    def characters(self) -> int:
        return sum(len(message["content"]) for message in self.messages)


@dataclass(frozen=True, slots=True)
class Scoring:
    """A request for option probabilities: a prompt for each item, and the numbers of its options."""

    prompts: list[Messages]
    options: list[tuple[int, ...]]
    prefill: str

    @property
    def characters(self) -> int:
        """Prompts that begin with the same lines share the work on them."""
        tree: dict[str, Any] = {}
        count = 0
        for prompt in self.prompts:
            branch = tree
            for line in (line for message in prompt for line in message["content"].splitlines(True)):
                if line not in branch:
                    count += len(line)
                branch = branch.setdefault(line, {})
        return count + len(self.prompts) * _CHARACTERS_AROUND_A_REPLY

    @property
    def reply_tokens(self) -> int:
        return len(self.prompts)


Request: TypeAlias = Chat | Scoring


class Call(NamedTuple):
    """One request to a backend, for as many samples as it has keys."""

    persona: str
    request: Request
    keys: list[bytes]
    seed: int | None = None
    use_schema: bool = False
    max_tokens: int | None = None  # the budget's cap, which never exceeds the user's own
    cache_prefix: bool = False
    is_neutral: bool = False  # the server's own ways of narrowing the sampling are switched off
    renames_cap: bool = False  # to max_completion_tokens
    alternatives: int = MOST_ALTERNATIVES  # how many tokens' probabilities to ask for at each place


class DigitToken(NamedTuple):
    """A digit's place in a reply, and the log probability of each digit that could have stood there."""

    place: int
    alternatives: list[tuple[int, float]]


class Sample(NamedTuple):
    """One reply.

    `finish` is "stop", "length", "refusal" or "content_filter" as the provider reported it, or a
    final failure of the request, "too_long" or "filtered", whose message is then the text.
    `probabilities` has a row for each item, untempered and as a share of all possible replies: a
    row sums to the mass that fell on valid options.
    """

    text: str = ""
    finish: str = "stop"
    probabilities: list[list[float]] | None = None
    tokens: list[DigitToken] | None = None

    @property
    def failed(self) -> bool:
        return self.finish in ("too_long", "filtered")


class Usage(NamedTuple):
    """Tokens as billed. `output` includes `reasoning`, and `input` includes `cached`."""

    input: int = 0
    output: int = 0
    reasoning: int = 0
    cached: int = 0
    estimated: bool = False


def estimated_usage(call: Call, samples: list[Sample]) -> Usage:
    """For a backend that reports none."""
    sizes = call.request.characters, sum(len(sample.text) for sample in samples)
    sent, received = (size // CHARACTERS_PER_TOKEN + 1 for size in sizes)
    return Usage(sent, received, estimated=True)


@dataclass(slots=True)
class Reply:
    """A backend's answer to a call. It may hold fewer samples than were asked for.

    With none at all, `problem` says why that call of a batch failed, unless it was not sent.
    `has_reasoned` says that the model thought first, apart from the text.
    """

    samples: list[Sample]
    model: str | None = None
    usage: Usage = field(default_factory=Usage)
    usd: float | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    problem: str | None = None
    is_rejected: bool = False  # so a plainer call may be taken
    has_reasoned: bool = False

    @classmethod
    def of_failure(cls, call: Call, finish: str, message: str) -> Self:
        """For a request that would fail in the same way again."""
        return cls([Sample(message, finish)] * len(call.keys), usd=0.0)
