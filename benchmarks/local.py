"""The local backend against plain calls to transformers: python -m benchmarks.local [DTYPE [MODEL]]"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import agentsim
from agentsim import Instrument, Persona, Study
from agentsim.backends.local.model import ChatModel

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
DAY = (
    "You are a ferry engineer of 52 who lives above a bakery in a harbour town. You rise at five, "
    "walk the dog along the sea wall and check the tide tables out of habit. You distrust new gadgets, "
    "lend tools to anyone who asks, and have not spoken to your brother since a quarrel over money. "
    "On Fridays you sing in a choir, though you always stand at the back."
)
PROFILES = {"short": DAY, "2,000 words": " ".join((DAY.split() * 40)[:2000])}
PERSONAS = {"short": 3, "2,000 words": 1}
SLOW_ITEMS = {"short": 12, "2,000 words": 2}
MORE_ON_A_GPU = 25
PROFILES_WRITTEN, LONGEST_PROFILE = 16, 672


@torch.inference_mode()
def plain_pass(model: ChatModel, backend: dict, instrument: Instrument, persona: Persona, place: int):
    alone = Instrument(name="one", labels=instrument.labels, items=[instrument.items[place]])
    messages = Study(instrument=alone, personas=[persona], backend=backend).plan().stages[0].sample
    started = time.perf_counter()
    text = model.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    tokens = torch.tensor([model.tokenizer.encode(text + "My rating: ")], device=model.device)
    logits = model.network(tokens, logits_to_keep=1).logits[0, -1].float()
    digits = [str(option) for option in range(1, len(instrument.labels) + 1)]
    chances = logits[model.tokenizer.convert_tokens_to_ids(digits)].softmax(-1).cpu().numpy()
    return chances, time.perf_counter() - started


def scoring(model: ChatModel, backend: dict) -> None:
    instrument = Instrument.load("open-values")
    times = 1 if model.device.type == "cpu" else MORE_ON_A_GPU
    plain_pass(model, backend, instrument, Persona("warm-up", DAY), 0)
    for length, profile in PROFILES.items():
        personas = [Persona(number, profile) for number in range(PERSONAS[length] * times)]
        persona = personas[0]
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            run = Study(instrument=instrument, personas=personas, backend=backend).run(
                Path(folder) / "run.db"
            )
            rate = len(personas) * len(instrument.items) / (time.perf_counter() - started)
            ours = run.probabilities().query("persona == @persona.id").probability.to_numpy()
            ours = ours.reshape(len(instrument.items), -1)
        places = np.linspace(0, len(ours) - 1, SLOW_ITEMS[length] * times).astype(int)
        passes = [plain_pass(model, backend, instrument, persona, place) for place in places]
        plain, seconds = zip(*passes, strict=True)
        plain_rate = len(places) / sum(seconds)
        print(
            f"{length}: {rate:.2f} answers a second against {plain_rate:.3f}, {rate / plain_rate:.1f} times; "
            f"largest gap in probability {np.abs(ours[places] - plain).max():.1e}"
        )


@torch.inference_mode()
def writing(model: ChatModel, backend: dict) -> None:
    """Enriched profiles, against one batched call of `generate`. Each side's own tokens are counted."""
    writer = backend | {"temperature": 0.7, "max_tokens": LONGEST_PROFILE}
    keys = {"instrument": "open-values", "backend": backend, "asking": {"attempts": 1}}
    skeletons = {"source": "census", "n": PROFILES_WRITTEN}
    written = {"write": "enriched", "writer": writer}
    table = (
        Study(personas=skeletons, **keys).population().drop(columns=["condition", "profile"], errors="ignore")
    )
    prompts = [
        model.prompt(
            Study(personas={"source": table[row : row + 1]} | written, **keys).plan().stages[0].sample,
            "You are",
        )
        for row in range(len(table))
    ]
    batch = model.tokenizer(prompts, padding=True, padding_side="left", return_tensors="pt").to(model.device)
    torch.manual_seed(0)
    started = time.perf_counter()
    output = model.network.generate(
        **batch,
        do_sample=True,
        temperature=0.7,
        top_k=0,
        max_new_tokens=LONGEST_PROFILE,
        return_dict_in_generate=False,
    )
    tokens = (output[:, batch["input_ids"].shape[1] :] != model.tokenizer.eos_token_id).sum().item()
    plain_rate = tokens / (time.perf_counter() - started)
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        Study(personas=skeletons | written, **keys).population(Path(folder) / "run.db")
        seconds = time.perf_counter() - started
        rate = agentsim.open(Path(folder) / "run.db").status().spending.output_tokens / seconds
    print(f"writing: {rate:.1f} tokens a second against {plain_rate:.1f}, {rate / plain_rate:.1f} times")


def main(dtype: str | None = None, name: str = MODEL) -> None:
    model = ChatModel(name, dtype=dtype)
    print(f"{name} in {model.dtype} on {model.device}, {torch.get_num_threads()} threads")
    for work in (scoring, writing):
        work(model, {"kind": "local", "model": name, "dtype": model.dtype})


if __name__ == "__main__":
    main(*sys.argv[1:])
