"""The local backend against one plain forward pass per item: python -m benchmarks.local [DTYPE]"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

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


def study(instrument: Instrument, personas: list[Persona], dtype: str | None) -> Study:
    backend = {"kind": "local", "model": MODEL, "dtype": dtype}
    return Study(instrument=instrument, personas=personas, backend=backend)


@torch.inference_mode()
def plain_pass(model: ChatModel, instrument: Instrument, persona: Persona, place: int):
    alone = Instrument(name="one", labels=instrument.labels, items=[instrument.items[place]])
    messages = study(alone, [persona], model.dtype).plan().stages[0].sample
    started = time.perf_counter()
    text = model.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    tokens = torch.tensor([model.tokenizer.encode(text + "My rating: ")], device=model.device)
    logits = model.network(tokens, logits_to_keep=1).logits[0, -1].float()
    digits = [str(option) for option in range(1, len(instrument.labels) + 1)]
    chances = logits[model.tokenizer.convert_tokens_to_ids(digits)].softmax(-1).cpu().numpy()
    return chances, time.perf_counter() - started


def main(dtype: str | None = None) -> None:
    model, instrument = ChatModel(MODEL, dtype=dtype), Instrument.load("open-values")
    plain_pass(model, instrument, Persona("warm-up", DAY), 0)
    print(f"{MODEL} in {model.dtype}, {len(instrument.items)} items, {torch.get_num_threads()} threads")
    for name, profile in PROFILES.items():
        personas = [Persona(number, profile) for number in range(PERSONAS[name])]
        persona = personas[0]
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            run = study(instrument, personas, model.dtype).run(Path(folder) / "run.db")
            rate = len(personas) * len(instrument.items) / (time.perf_counter() - started)
            ours = run.probabilities().query("persona == @persona.id").probability.to_numpy()
            ours = ours.reshape(len(instrument.items), -1)
        places = np.linspace(0, len(ours) - 1, SLOW_ITEMS[name]).astype(int)
        plain, seconds = zip(*(plain_pass(model, instrument, persona, p) for p in places), strict=True)
        plain_rate = len(places) / sum(seconds)
        print(
            f"{name}: {rate:.2f} answers a second against {plain_rate:.3f}, {rate / plain_rate:.1f} times; "
            f"largest gap in probability {np.abs(ours[places] - plain).max():.1e}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
