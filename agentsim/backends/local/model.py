"""Fetching and loading a chat model, and turning messages into its tokens."""

import re
import threading
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import torch
from jinja2 import TemplateError
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from agentsim.calls import Messages
from agentsim.errors import InputError
from agentsim.hub import snapshot

# Weights only as safetensors, since the other formats can run code.
_FILES = ["*.json", "*.safetensors", "*.jinja", "*.model", "merges.txt"]
_SKIPPED = ["*/*", "consolidated*"]


class Stopped(Exception):
    """The run ended while the model was at work."""


def model_folder(name: str, revision: str | None) -> Path:
    if Path(name).is_dir():
        return Path(name)
    return snapshot(name, _FILES, _is_whole, revision=revision, ignore=_SKIPPED)


def _is_whole(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    shards = re.findall(r'"([^"]+\.safetensors)"', index.read_text()) if index.exists() else []
    needed = {"config.json", "tokenizer_config.json", *(shards or ["model.safetensors"])}
    return all((folder / name).exists() for name in needed)


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def best_dtype(device: torch.device) -> str:
    """bfloat16 where the hardware has it. Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return "bfloat16" if native else "float16"
    if device.type == "cpu":
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
        return "bfloat16" if native else "float32"
    return "float16"


@lru_cache(maxsize=1)
def _weights(folder: Path, device: torch.device, dtype: str) -> Any:
    network = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype, use_safetensors=True)
    return network.to(device).eval()


class ChatModel:
    """A tokenizer now, and its weights when they are first needed."""

    def __init__(
        self, name: str, revision: str | None = None, device: str | None = None, dtype: str | None = None
    ) -> None:
        self.folder = model_folder(name, revision)
        try:
            self.device = torch.device(device or best_device())
            torch.empty(0, device=self.device)
        except (RuntimeError, AssertionError):
            raise InputError(f"there is no device {device!r} here; remove device to choose one") from None
        self.dtype = dtype or best_dtype(self.device)
        try:
            self.config = AutoConfig.from_pretrained(self.folder, trust_remote_code=False).get_text_config()
            self.tokenizer = AutoTokenizer.from_pretrained(self.folder, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise InputError(f"{name} cannot be loaded: {str(error).splitlines()[0]}") from None
        if not self.tokenizer.chat_template:
            raise InputError(f"{name} has no chat template; choose an instruction-tuned model")
        self.context: int = getattr(self.config, "max_position_embeddings", None) or 10**9
        # A snapshot's folder is named after its commit.
        self.resolved = Path(name).name if Path(name).is_dir() else f"{name}@{self.folder.name}"
        self.stopping = threading.Event()

    @property
    def network(self) -> Any:
        if self.stopping.is_set():
            raise Stopped
        return _weights(self.folder, self.device, self.dtype)

    @property
    def has_plain_attention(self) -> bool:
        """In every layer: no recurrence, and no ALiBi."""
        kinds = set(getattr(self.config, "layer_types", None) or ["full_attention"])
        return self.network.is_backend_compatible() and kinds <= {"full_attention", "sliding_attention"}

    def prompt(self, messages: Messages, prefill: str) -> str:
        inert = [{**m, "content": self._special.sub(_broken, m["content"])} for m in messages]
        if inert[0]["role"] == "system" and not self._takes_system:
            system, user, *rest = inert
            inert = [{**user, "content": f"{system['content']}\n\n{user['content']}"}, *rest]
        return self._templated(inert) + prefill

    def tokens(self, texts: list[str]) -> list[list[int]]:
        encoded = self.tokenizer(texts, add_special_tokens=False, return_attention_mask=False, verbose=False)
        return list(encoded["input_ids"])

    def _templated(self, messages: Messages) -> str:
        text: str = self.tokenizer.apply_chat_template(
            messages,
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
            date_string="1 Jan 2025",  # some templates would put in today's, and so vary by day
        )
        return text

    @cached_property
    def _takes_system(self) -> bool:
        marker = "a line for the system"
        try:
            return marker in self._templated(
                [{"role": "system", "content": marker}, {"role": "user", "content": "?"}]
            )
        except TemplateError:
            return False

    @cached_property
    def _special(self) -> re.Pattern[str]:
        tokens = [t.content for t in self.tokenizer.added_tokens_decoder.values() if t.special]
        return re.compile("|".join(map(re.escape, tokens)) or "(?!)")


def _broken(token: re.Match[str]) -> str:
    """A control token in a user's text, split so that the model reads it as text."""
    return f"{token[0][0]}\u200b{token[0][1:]}"
