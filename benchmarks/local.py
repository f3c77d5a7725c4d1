"""The local backend against plain calls to transformers: python -m benchmarks.local [DTYPE [MODEL]]"""

import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from transformers import AutoModelForCausalLM

import agentsim
from agentsim import Instrument, Persona, Study
from agentsim.backends.local.model import ChatModel

MODEL = "ibm-granite/granite-3.3-2b-instruct"
DAY = (
    "You are a ferry engineer of {age} who lives above a bakery in a harbour town. You rise at five, "
    "walk the dog along the sea wall and check the tide tables out of habit. You distrust new gadgets, "
    "lend tools to anyone who asks, and have not spoken to your brother since a quarrel over money. "
    "On Fridays you sing in a choir, though you always stand at the back."
)
PROFILES = {"70 words": DAY, "1,000 words": " ".join((DAY.split() * 20)[:1000])}
SLOW_ITEMS = {"70 words": 5, "1,000 words": 1}
MORE_ON_A_GPU = 50
PROFILES_WRITTEN, TOKENS_WRITTEN = 8, 48


@torch.inference_mode()
def plain_pass(model: ChatModel, plain: Any, instrument: Instrument, persona: Persona, place: int):
    alone = Instrument(name="one", labels=instrument.labels, items=[instrument.items[place]])
    messages = Study(instrument=alone, personas=[persona], backend="embedded").plan().stages[0].sample
    started = time.perf_counter()
    text = model.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    tokens = torch.tensor([model.tokenizer.encode(text + "My rating: ")], device=model.device)
    logits = plain(tokens, logits_to_keep=1).logits[0, -1].float()
    digits = [str(option) for option in range(1, len(instrument.labels) + 1)]
    chances = logits[model.tokenizer.convert_tokens_to_ids(digits)].softmax(-1).cpu().numpy()
    return chances, time.perf_counter() - started


def scored(instrument: Instrument, personas: list[Persona], backend: dict) -> tuple[np.ndarray, float]:
    """The first persona's probabilities, and the answers a second."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        run = Study(instrument=instrument, personas=personas, backend=backend).run(Path(folder) / "run.db")
        rate = len(personas) * len(instrument.items) / (time.perf_counter() - started)
        chances = run.probabilities().query("persona == @personas[0].id").probability.to_numpy()
    return chances.reshape(len(instrument.items), -1), rate


def with_weights(plain: Any) -> Any:
    """agentsim on the weights as transformers loads them, which in float32 take twice the memory."""
    return patch("agentsim.backends.local.model.load_network", return_value=plain)


def scoring(model: ChatModel, plain: Any, backend: dict) -> None:
    instrument = Instrument.load("open-values")
    times = 1 if model.device.type == "cpu" else MORE_ON_A_GPU
    for length, profile in PROFILES.items():
        personas = [Persona(number, profile.format(age=20 + number)) for number in range(times)]
        ours, rate = scored(instrument, personas, backend)
        places = np.linspace(0, len(ours) - 1, SLOW_ITEMS[length] * times).astype(int)
        chances, seconds = zip(
            *(plain_pass(model, plain, instrument, personas[0], p) for p in places), strict=True
        )
        plain_rate = len(places) / sum(seconds)
        print(
            f"{length}: {rate:.2f} answers a second against {plain_rate:.3f}, {rate / plain_rate:.1f} times; "
            f"largest gap in probability {np.abs(ours[places] - chances).max():.1e}"
        )
        if profile is DAY:
            with with_weights(plain):
                print(f"  on transformers' own weights: {scored(instrument, personas, backend)[1]:.2f}")


def written(study: Study) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        study.population(Path(folder) / "run.db")
        seconds = time.perf_counter() - started
        return agentsim.open(Path(folder) / "run.db").status().spending.output_tokens / seconds


@torch.inference_mode()
def writing(model: ChatModel, plain: Any, backend: dict) -> None:
    """The openings of enriched profiles, against one batched call of `generate`."""
    writer = backend | {"temperature": 0.7, "max_tokens": TOKENS_WRITTEN}
    keys = {"instrument": "open-values", "backend": backend, "asking": {"attempts": 1}}
    personas = [Persona(n, age=20 + 5 * n, sex="female", occupation="nurse") for n in range(PROFILES_WRITTEN)]

    def study(own: list[Persona]) -> Study:
        return Study(personas={"source": own, "write": "enriched", "writer": writer}, **keys)

    prompts = [model.template.prompt(study([one]).plan().stages[0].sample, "You are") for one in personas]
    batch = model.tokenizer(prompts, padding=True, padding_side="left", return_tensors="pt").to(model.device)
    torch.manual_seed(0)
    started = time.perf_counter()
    output = plain.generate(**batch, do_sample=True, temperature=0.7, top_k=0, max_new_tokens=TOKENS_WRITTEN)
    tokens = (output[:, batch["input_ids"].shape[1] :] != model.tokenizer.eos_token_id).sum().item()
    plain_rate, rate = tokens / (time.perf_counter() - started), written(study(personas))
    print(f"writing: {rate:.1f} tokens a second against {plain_rate:.1f}, {rate / plain_rate:.1f} times")


def main(dtype: str | None = None, name: str = MODEL) -> None:
    model = ChatModel(name, dtype=dtype)
    plain = AutoModelForCausalLM.from_pretrained(model.folder, dtype=model.dtype).to(model.device)
    print(f"{name} in {model.dtype} on {model.device}, {torch.get_num_threads()} threads")
    with torch.inference_mode():
        for network in (plain, model.network):
            network(torch.tensor([[1, 2]], device=model.device))  # reads the weights from the disk
    for work in (scoring, writing):
        work(model, plain, {"kind": "local", "model": name, "dtype": model.dtype})


if __name__ == "__main__":
    main(*sys.argv[1:])
