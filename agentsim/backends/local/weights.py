"""Loading a model's weights, in the precision that the hardware computes fastest."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM

# Weights widened at once. So many stay in the processor's cache until they are multiplied.
_SMALL_BLOCK, _LARGE_BLOCK = 2**19, 2**21
_FEW_TOKENS = 64


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def best_dtype(device: torch.device) -> str:
    """bfloat16 where the hardware has it. Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
        return "bfloat16" if is_native else "float16"
    if device.type != "cpu":
        return "float16"
    # An older torch cannot say, and float32 is right on every processor.
    features: Any = getattr(torch.cpu, "get_capabilities", dict)()
    return "bfloat16" if features.get("avx512_bf16") or features.get("amx_bf16") else "float32"


@lru_cache(maxsize=1)
def load_network(folder: Path, device: torch.device, dtype: str) -> Any:
    if device.type != "cpu" or dtype != "float32":
        network = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype, use_safetensors=True)
        return network.to(device).eval()

    # Most models are published in 16 bits, so a float32 copy would double the memory and add nothing.
    network = AutoModelForCausalLM.from_pretrained(folder, dtype="auto", use_safetensors=True)
    embeddings = network.get_input_embeddings().weight
    for name, module in list(network.named_modules()):
        is_narrow = type(module) is torch.nn.Linear and module.weight.dtype != torch.float32
        if is_narrow and module.weight is not embeddings:
            network.set_submodule(name, _WideningLinear(module))
    return network.float().eval()


class _WideningLinear(torch.nn.Module):
    """A linear layer that computes in float32, and keeps its weights in the 16 bits that they came in."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self._narrow = layer.weight.detach()  # not a parameter, which the network's `float()` would widen
        self.bias = layer.bias

    @property
    def weight(self) -> torch.Tensor:
        """For the architectures that use a layer's weights without calling it."""
        return self._narrow.float()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1])
        if len(rows) <= _FEW_TOKENS:
            # With the weights on the left, a few tokens are multiplied twice as fast.
            result = torch.cat([block @ rows.T for block in self._blocks(_SMALL_BLOCK)]).T.contiguous()
        else:
            result = torch.empty(len(rows), len(self._narrow))
            start = 0
            for block in self._blocks(_LARGE_BLOCK):
                torch.mm(rows, block.T, out=result[:, start : start + len(block)])
                start += len(block)
        if self.bias is not None:
            result += self.bias
        return result.view(*inputs.shape[:-1], len(self._narrow))

    def _blocks(self, size: int) -> Iterator[torch.Tensor]:
        """The weights in float32, some rows at a time. Each block overwrites the one before."""
        width = self._narrow.shape[1]
        room = torch.empty(max(1, size // width), width)
        for narrow in self._narrow.split(len(room)):
            yield room[: len(narrow)].copy_(narrow)
