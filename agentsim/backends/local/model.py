"""A chat model: its files, its tokenizer and its weights."""

import re
import threading
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoTokenizer

from agentsim.backends.local.chat import ChatTemplate
from agentsim.backends.local.weights import best_device, best_dtype, load_network
from agentsim.errors import InputError
from agentsim.util.hub import snapshot

# Weights only as safetensors, since the other formats can run code.
_FILES = ["*.json", "*.safetensors", "*.jinja", "*.model", "merges.txt"]
_SKIPPED = ["*/*", "consolidated*"]
# Tokens in one pass. Attention is computed across all of them and then masked, so a CPU takes few.
_CPU_PASS_TOKENS, _GPU_PASS_TOKENS = 512, 2048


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
        self.template = ChatTemplate(self.tokenizer)
        self.context: int = getattr(self.config, "max_position_embeddings", None) or 10**9
        # A snapshot's folder is named after its commit.
        self.resolved = Path(name).name if Path(name).is_dir() else f"{name}@{self.folder.name}"
        self.pass_tokens = _CPU_PASS_TOKENS if self.device.type == "cpu" else _GPU_PASS_TOKENS
        self.stopping = threading.Event()

    @property
    def network(self) -> Any:
        if self.stopping.is_set():
            raise Stopped
        return load_network(self.folder, self.device, self.dtype)

    @property
    def has_plain_attention(self) -> bool:
        """In every layer: no recurrence, and no ALiBi."""
        kinds = set(getattr(self.config, "layer_types", None) or ["full_attention"])
        return self.network.is_backend_compatible() and kinds <= {"full_attention", "sliding_attention"}

    @property
    def cache_bytes(self) -> int:
        """The memory that one token's keys and values take, over all layers."""
        config = self.config
        heads = getattr(config, "num_attention_heads", 1)
        head_size = getattr(config, "head_dim", None) or config.hidden_size // heads
        width = head_size * (getattr(config, "num_key_value_heads", None) or heads)
        return int(2 * config.num_hidden_layers * width * getattr(torch, self.dtype).itemsize)

    def tokens(self, texts: list[str]) -> list[list[int]]:
        encoded = self.tokenizer(texts, add_special_tokens=False, return_attention_mask=False, verbose=False)
        return list(encoded["input_ids"])
