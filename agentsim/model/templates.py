"""Jinja templates, sandboxed. Personas and items enter only as values, never as template text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import jinja2
from jinja2 import DictLoader, StrictUndefined, TemplateError, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from agentsim.errors import InputError
from agentsim.model.calls import Messages
from agentsim.model.languages import phrases_in, translated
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
    the parts that are agentsim's own, with "" for the source itself. `phrases` translates those parts into
    each language that is in use, and is None for a template that a release without languages stored.
    """

    name: str
    source: str
    includes: dict[str, str]
    built_in: frozenset[str] = frozenset()
    phrases: dict[str, dict[str, str]] | None = None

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
        phrases = None
        if earlier.phrases is not None and self.phrases is not None:
            phrases = self.phrases | earlier.phrases
        if "" in self.built_in:
            return replace(self, source=earlier.source, includes=earlier.includes, phrases=phrases)
        kept = {name: text for name, text in earlier.includes.items() if name in self.built_in}
        return replace(self, includes=self.includes | kept, phrases=phrases)

    def speaking(self, languages: Iterable[str]) -> Self:
        return replace(self, phrases={own: phrases_in(own) for own in languages if own != "en"})

    def phrases_for(self, language: str) -> dict[str, str]:
        return (self.phrases or {}).get(language, {})

    def in_language(self, language: str) -> "Template":
        return self._translations.get(language, self)

    @cached_property
    def _translations(self) -> dict[str, "Template"]:
        translations = {}
        for language, phrases in (self.phrases or {}).items():
            parts = {"": self.source, **self.includes}
            parts |= {name: translated(parts[name], phrases) for name in self.built_in & parts.keys()}
            translations[language] = Template(self.name, parts.pop(""), parts)
        return translations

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
