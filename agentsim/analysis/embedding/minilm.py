"""all-MiniLM-L6-v2 on onnxruntime. It was trained on 256 tokens, so longer texts are pooled."""

import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agentsim.util.hub import snapshot

NAME = "Xenova/all-MiniLM-L6-v2"
_FILES = ["onnx/model.onnx", "tokenizer.json"]
_CHUNK_TOKENS = 254
_BATCH_TOKENS = 1_024


@cache
def _model() -> tuple[Any, Any]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from tokenizers import Tokenizer

    folder = snapshot(NAME, _FILES, lambda folder: all((folder / name).exists() for name in _FILES))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_truncation()  # its file would cut every text at 128 tokens
    tokenizer.no_padding()
    # A core to each batch is faster than all cores on one, and wastes nothing on a busy machine.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return tokenizer, onnxruntime.InferenceSession(folder / _FILES[0], options, ["CPUExecutionProvider"])


def minilm(texts: Sequence[str]) -> NDArray[np.float32]:
    """The mean over all of each text's tokens, read in chunks of even length."""
    tokenizer, session = _model()
    first, last = tokenizer.token_to_id("[CLS]"), tokenizer.token_to_id("[SEP]")
    chunks = []
    for row, encoded in enumerate(tokenizer.encode_batch(list(texts), add_special_tokens=False)):
        pieces = np.array_split(encoded.ids, max(1, math.ceil(len(encoded.ids) / _CHUNK_TOKENS)))
        chunks += [(row, [first, *piece, last]) for piece in pieces]
    chunks.sort(key=lambda chunk: -len(chunk[1]))

    batches, start = [], 0
    while start < len(chunks):
        batches.append(chunks[start : start + _BATCH_TOKENS // len(chunks[start][1])])
        start += len(batches[-1])
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        states = list(pool.map(_summed_states, ([ids for _, ids in batch] for batch in batches)))

    sums = np.zeros((len(texts), session.get_outputs()[0].shape[-1]), dtype=np.float32)
    np.add.at(sums, [row for row, _ in chunks], np.vstack(states))
    sums /= np.linalg.norm(sums, axis=1, keepdims=True)
    return sums


def _summed_states(chunks: list[list[int]]) -> NDArray[np.float32]:
    """The first chunk is the longest."""
    width = len(chunks[0])
    tokens = np.array([ids + [0] * (width - len(ids)) for ids in chunks], dtype=np.int64)
    mask = (np.arange(width) < np.array(list(map(len, chunks)))[:, None]).astype(np.int64)
    inputs = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}
    (states,) = _model()[1].run(None, inputs)
    return np.asarray((states * mask[..., None].astype(np.float32)).sum(axis=1))
