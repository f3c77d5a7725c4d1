"""What the methods record is made of."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from agentsim.model.calls import Messages
from agentsim.model.templates import Template

# Each is a name or a caption, and its text.
Facts = list[tuple[str, str]]


@dataclass(frozen=True)
class Topic:
    """One heading of the record: facts in sentences, and texts that are shown to the letter."""

    title: str
    facts: Facts
    verbatim: Facts = field(default_factory=list)


def prompt_texts(caption: str, messages: Messages) -> Facts:
    return [(f"{caption}: {message['role']} message", message["content"]) for message in messages]


def template_texts(templates: Iterable[Template]) -> Facts:
    """Each source once, though several templates may include it."""
    sources: dict[str, str] = {}
    for template in templates:
        sources |= {template.name: template.source, **template.includes}
    return [(f"Template {name}", source) for name, source in sources.items()]
