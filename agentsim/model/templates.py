"""Jinja templates, sandboxed. Personas and items enter only as values, never as template text."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import jinja2
from jinja2 import DictLoader, StrictUndefined, TemplateError, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from agentsim.errors import InputError
from agentsim.model.calls import Messages
from agentsim.util import limits
from agentsim.util.files import built_in, data_folder, locate, read_text


def built_in_prompts(subfolder: str = "") -> dict[str, Path]:
    return built_in(data_folder("prompts") / subfolder, ".j2")


class _Sandbox(ImmutableSandboxedEnvironment):
    def __init__(self, sources: Mapping[str, str]) -> None:
        super().__init__(
            loader=DictLoader(sources),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        # A prompt must come out the same each time, or a resumed run would buy its replies again.
        del self.filters["random"], self.globals["lipsum"]

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Keys before methods, so that an attribute named `values` is the persona's."""
        if type(obj) is dict and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


class Rendered(NamedTuple):
    messages: Messages
    prefill: str


@dataclass(frozen=True, repr=False)
class Template:
    """A prompt's template with the files that it includes. Its output is the user's message.

    It may also set `system`, the system message, and `prefill`, the start of the reply. `built_in` names
    the parts that are agentsim's own, with "" for the source itself.
    """

    name: str
    source: str
    includes: dict[str, str]
    built_in: frozenset[str] = frozenset()

    @classmethod
    def load(cls, name: str, folder: Path, subfolder: str = "") -> Self:
        ours = data_folder("prompts") / subfolder
        path = locate("prompt", name, built_in_prompts(subfolder), folder)
        source = read_text(path, limits.SETTINGS_BYTES)
        includes: dict[str, str] = {}
        own_parts = {""} if name in built_in_prompts(subfolder) else set()
        unread = [(path.name, source)]
        while unread:
            for wanted in _included(*unread.pop()):
                if wanted in includes:
                    continue
                found = path.parent / wanted
                if "" in own_parts or (not found.is_file() and (ours / wanted).is_file()):
                    found = ours / wanted
                    own_parts.add(wanted)
                includes[wanted] = read_text(found, limits.SETTINGS_BYTES)
                unread.append((wanted, includes[wanted]))
        return cls(path.stem, source, includes, frozenset(own_parts))

    def as_in(self, earlier: "Template") -> Self:
        """With agentsim's own parts as a run has them, which may have begun under another release."""
        if "" in self.built_in:
            return replace(self, source=earlier.source, includes=earlier.includes)
        kept = {name: text for name, text in earlier.includes.items() if name in self.built_in}
        return replace(self, includes=self.includes | kept)

    @cached_property
    def _compiled(self) -> jinja2.Template:
        return _Sandbox(self.includes).from_string(self.source)

    def render(self, **values: Any) -> Rendered:
        try:
            module = self._compiled.make_module(values)
        except (TemplateError, ArithmeticError, TypeError, ValueError, RecursionError) as error:
            raise InputError(
                f"the prompt {self.name!r} failed: {error}. It can use {', '.join(values)}"
            ) from None
        system = str(getattr(module, "system", "")).strip()
        messages = [{"role": "system", "content": system}] if system else []
        messages.append({"role": "user", "content": str(module).strip()})
        return Rendered(messages, str(getattr(module, "prefill", "")))

    def identity(self) -> list[str]:
        return [self.source, *self.includes.values()]


def _included(name: str, source: str) -> list[str]:
    try:
        names = list(meta.find_referenced_templates(_Sandbox({}).parse(source)))
    except TemplateSyntaxError as error:
        raise InputError(f"{name}, line {error.lineno}: {error.message}") from None
    for wanted in names:
        # Included text goes to the provider, so a template may not reach outside its folder.
        if wanted is None or Path(wanted).is_absolute() or ".." in Path(wanted).parts or wanted[:1] == ".":
            raise InputError(f"{name} may include only files in its own folder, by their plain names")
    return [wanted for wanted in names if wanted]
