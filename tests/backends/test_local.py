import json
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from helpers import instrument, people
from scipy.stats import chisquare
from tiny_models import ARCHITECTURES, CHAT, save_tiny_model
from transformers import AutoModelForCausalLM, AutoTokenizer

import agentsim
from agentsim import Agent, InputError, Instrument, Persona, Study
from agentsim.backends.local.generation import write
from agentsim.backends.local.model import ChatModel


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("tiny"), likes_digits=True)


def local(folder, backend=None, **more):
    """On a GPU where there is one, while the plain passes that it is held to stay on the CPU."""
    settings = {"kind": "local", "model": str(folder), "dtype": "float32"} | (backend or {})
    return Study(**{"instrument": instrument(), "personas": people(2), "backend": settings} | more)


def plain_passes(folder, persona, own):
    """Each option's chance, as that of the whole text with it over that of the text without."""
    tokenizer, model = (
        AutoTokenizer.from_pretrained(folder),
        AutoModelForCausalLM.from_pretrained(folder, dtype="float32"),
    )
    rows = []
    for item in own.items:
        alone = Instrument(name="x", labels=own.labels, items=[item])
        messages = local(folder, instrument=alone, personas=[persona]).plan().stages[0].sample
        text = (
            tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True) + "My rating:"
        )
        start, row = len(tokenizer.encode(text)), []
        for option in range(1, len(own.labels) + 1):
            tokens = torch.tensor(tokenizer.encode(f"{text} {option}"))
            with torch.no_grad():
                chances = model(tokens[None]).logits[0, start - 1 : -1].softmax(-1)
            row.append(chances[range(len(chances)), tokens[start:]].double().prod().item())
        if len(row) > 9:  # a reply that begins with 1 may be 10 or 11
            row[0] -= sum(row[9:])
        rows.append(np.array(row) / sum(row))
    return np.concatenate(rows)


@pytest.mark.parametrize(
    ("architecture", "joins_spaces"), [*((name, False) for name in ARCHITECTURES), ("llama", True)]
)
def test_probabilities_equal_those_of_plain_passes(tmp_path, architecture, joins_spaces):
    """The weights are stored in 16 bits, as published ones are, and the plain passes widen them all."""
    folder = save_tiny_model(tmp_path / "model", architecture, joins_spaces, dtype=torch.bfloat16)
    own, (persona,) = (
        Instrument(name="x", labels=["no", "so-so", "yes"], items=["I run.", "I run far.", "Cats are best."]),
        people(1),
    )
    ours = local(folder, instrument=own, personas=[persona]).run(tmp_path / "run.db").probabilities()
    assert ours.probability.std() > 0.02
    np.testing.assert_allclose(ours.probability, plain_passes(folder, persona, own), atol=1e-4)


def test_long_profiles_many_items_and_options_of_two_tokens(tmp_path):
    folder = save_tiny_model(tmp_path / "model")
    items = [f"{word} " * 60 for word in ("zq", "qz", "jq", "qj", "xj", "jx", "zj")]
    own, (persona,) = (
        Instrument(name="x", labels=[f"level {c}" for c in "abcdefghijk"], items=items),
        people(1, 2100),
    )
    ours = local(folder, instrument=own, personas=[persona]).run(tmp_path / "run.db").probabilities()
    np.testing.assert_allclose(ours.probability, plain_passes(folder, persona, own), rtol=1e-3)


def test_personas_share_passes_and_answer_as_they_would_alone(tiny, tmp_path):
    personas = [Persona(f"p{n}", f"You keep {n} bees. " * (n + 1)) for n in range(6)]
    rows = []
    hook = torch.nn.modules.module.register_module_forward_pre_hook(
        lambda module, inputs: rows.append(inputs[0]) if type(module) is torch.nn.Embedding else None
    )
    with hook:
        together = local(tiny, instrument=instrument(2), personas=personas, repeats=20).run(
            tmp_path / "all.db"
        )
    assert len(rows) < len(personas)
    for persona in personas[::2]:
        alone = local(tiny, instrument=instrument(2), personas=[persona], repeats=20).run()
        chances = together.probabilities().query("persona == @persona.id").probability
        np.testing.assert_allclose(chances, plain_passes(tiny, persona, instrument(2)), atol=1e-4)
        assert (
            together.answers().query("persona == @persona.id").value.tolist()
            == alone.answers().value.tolist()
        )


def test_float32_on_a_cpu_keeps_published_weights_in_16_bits(tmp_path):
    folder = save_tiny_model(tmp_path, dtype=torch.bfloat16)
    network = ChatModel(str(folder), device="cpu", dtype="float32").network
    widened = [name for name, own in network.named_parameters() if own.ndim > 1]
    assert widened == ["model.embed_tokens.weight"]


def test_the_prompt_is_the_same_on_any_day(tmp_path):
    def chances(name, date):
        folder = save_tiny_model(tmp_path / name, chat="Today is " + date + ". " + CHAT, likes_digits=True)
        return local(folder).run().probabilities().probability.tolist()

    fixed = chances("fixed", "January 01, 2025")
    assert chances("clock", "{{ strftime_now('%B %d, %Y') }}") == fixed
    assert chances("other", "January 02, 2025") != fixed


@pytest.mark.parametrize(
    ("opening", "closed"),
    [
        ("<think>\n", "<think>\n\n</think>\n\n"),
        ("<think>\n\n</think>\n", "<think>\n\n</think>\n"),
        ("[THINK]", "[THINK][/THINK]"),
        ("<|channel>thought\n", "<|channel>thought\n<channel|>"),
    ],
)
def test_options_are_scored_after_a_block_of_thought_that_the_template_opens(tmp_path, opening, closed):
    def ending_with(text):
        return CHAT.replace("{% endif %}", "{{ " + json.dumps(text) + " }}{% endif %}")

    personas = [Persona("a", "You <think> a lot.")]
    opened = save_tiny_model(tmp_path / "opened", chat=ending_with(opening))
    expected = plain_passes(
        save_tiny_model(tmp_path / "closed", chat=ending_with(closed)), *personas, instrument(2)
    )
    ours = local(opened, instrument=instrument(2), personas=personas).run().probabilities()
    np.testing.assert_allclose(ours.probability, expected, atol=1e-4)


def test_repeats_are_drawn_at_the_temperature_from_one_stored_sample(tiny, db):
    conditions = {
        name: {"backend": {"temperature": t}} for name, t in (("cold", 0), ("cool", 0.5), ("plain", None))
    }
    run = local(tiny, instrument=instrument(1), personas=people(1), repeats=3000, conditions=conditions).run(
        db
    )
    assert len(run.replies()) == 1
    chances = run.probabilities().query("condition == 'plain'").probability.to_numpy()
    counts = {
        name: np.bincount(own.value.astype(int), minlength=7)[1:]
        for name, own in run.answers().groupby("condition")
    }
    assert counts["cold"][chances.argmax()] == 3000
    assert chisquare(counts["plain"], 3000 * chances).pvalue > 0.001
    assert chisquare(counts["cool"], 3000 * chances**2 / (chances**2).sum()).pvalue > 0.001
    assert "draws from stored probabilities" in str(run.status())


def test_more_repeats_keep_the_first_and_need_no_call(tiny, db):
    first = local(tiny, repeats=2).run(db).answers()
    run = local(tiny, repeats=5).run(db)
    assert run.answers().query("repeat <= 2").value.tolist() == first.value.tolist()
    assert run.status().spending.calls == 2


def test_reversed_options_are_stored_on_the_instruments_scale(tiny, tmp_path):
    labels = instrument().labels
    flipped = local(tiny, instrument=instrument(labels=labels[::-1]), backend={"temperature": 0}).run(
        tmp_path / "a.db"
    )
    run = local(tiny, asking={"option_order": "reversed"}, backend={"temperature": 0}).run(tmp_path / "b.db")
    assert (run.answers().value == 7 - flipped.answers().value).all()
    expected = flipped.probabilities().probability.to_numpy().reshape(-1, 6)[:, ::-1]
    np.testing.assert_allclose(run.probabilities().probability, expected.ravel())


def test_a_model_that_would_say_something_else_gives_no_answer(tmp_path):
    run = local(save_tiny_model(tmp_path / "model")).run(tmp_path / "run.db")
    assert set(run.answers().missing_reason) == {"low_mass"}


@pytest.mark.parametrize("method", ["probabilities", "choice"])
def test_a_persona_past_the_context_does_not_stop_the_rest(tiny, db, method):
    personas = [Persona("long", "zq " * 3000), *people(1)]
    answers = local(tiny, personas=personas, asking={"method": method, "attempts": 1}).run(db).answers()
    assert (answers.missing_reason == "too_long").tolist() == [True] * 7 + [False] * 7


def test_generated_text_depends_on_its_seed_and_not_on_its_batch(tiny, tmp_path):
    def texts(name, personas, **backend):
        settings = {"asking": {"method": "choice", "attempts": 1}, "repeats": 2, "personas": personas}
        replies = local(tiny, {"max_tokens": 12} | backend, **settings).run(tmp_path / name).replies()
        assert set(replies.finish) == {"length"}
        return replies.query("persona == 'p0'").text.tolist()

    alone = texts("a.db", people(1))
    assert alone == texts("b.db", [*people(1), Persona("other", "Much longer. " * 20)])
    assert alone[0] != alone[1]
    assert len(set(texts("c.db", people(1), temperature=0))) == 1
    assert (
        len(Agent("You are a cook.", {"kind": "local", "model": str(tiny), "max_tokens": 5}).ask("Hello?"))
        == 5
    )


def test_control_tokens_in_a_profile_stay_text(tiny, tmp_path):
    def tokens(name, profile):
        return (
            local(tiny, personas=[Persona("a", profile)]).run(tmp_path / name).status().spending.input_tokens
        )

    assert tokens("a.db", "a<|end|>") - tokens("b.db", "a") > 3


def test_a_model_without_a_system_role_still_gets_the_persona(tmp_path):
    chat = "{% if messages[0].role == 'system' %}{{ raise_exception('no system role') }}{% endif %}" + CHAT
    chances = local(save_tiny_model(tmp_path / "model", chat=chat)).run(tmp_path / "run.db").probabilities()
    first, second = (own.probability.to_numpy() for _, own in chances.groupby("persona"))
    assert not np.allclose(first, second)


def test_what_cannot_work_is_refused(tiny, tmp_path, db):
    with pytest.raises(InputError, match="no chat template"):
        local(save_tiny_model(tmp_path / "base", chat=None)).run(db)
    with pytest.raises(InputError, match="no device 'abacus'"):
        local(tiny, {"device": "abacus"}).run(db)
    with pytest.raises(InputError, match="item_order, reason would do nothing"):
        local(tiny, asking={"item_order": "shuffled", "reason": True})


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_replies_that_end_at_different_times_are_those_of_plain_generation(tmp_path, architecture):
    folder = save_tiny_model(tmp_path / "model", architecture)
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    model.generation_config.eos_token_id = ends = list(range(1, 12))
    model.generation_config.save_pretrained(folder)
    personas = [Persona(f"p{n}", f"You keep {n} bees. " * n) for n in range(1, 9)]
    backend, asking = {"temperature": 0, "max_tokens": 80}, {"method": "choice", "attempts": 1}
    with pytest.raises(agentsim.RunStopped, match="next to nothing can be read"):  # random weights
        local(folder, backend, personas=personas, asking=asking).run(tmp_path / "run.db")
    replies = agentsim.open(tmp_path / "run.db").replies()

    expected, lengths = [], set()
    for persona in personas:
        messages = local(folder, personas=[persona], asking=asking).plan().stages[0].sample
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        new = model.generate(**prompt, max_new_tokens=80)[0, prompt["input_ids"].shape[1] :].tolist()
        expected.append(tokenizer.decode(new[:-1] if new[-1] in ends else new, skip_special_tokens=True))
        lengths.add(len(new))
    assert replies.text.tolist() == expected and max(lengths) > 24
    # These repeat one token, so all of their rows reach the limit.
    assert len(lengths) > 1 or architecture in ("granite", "gpt2", "gemma3_text", "bloom", "mamba")


def test_long_profiles_are_stored_a_few_at_a_time(tiny, db, monkeypatch):
    batches = []

    def write_once(model, prompts, *sampling):
        if batches:
            raise MemoryError
        batches.append(prompts)
        return write(model, prompts, *sampling)

    monkeypatch.setattr("agentsim.backends.local.backend.write", write_once)
    writer = {"kind": "local", "model": str(tiny), "max_tokens": 5}
    personas = {"source": "census", "n": 20, "write": "narrative", "writer": writer}
    with pytest.raises(MemoryError):
        local(tiny, personas=personas).run(db)
    assert agentsim.open(db).status().spending.calls == len(batches[0]) == 4


def test_a_lone_reply_does_not_depend_on_the_attention_kernel(tmp_path, monkeypatch):
    settings = {"kind": "local", "model": str(save_tiny_model(tmp_path)), "dtype": "float32"}
    agent = Agent("You are a cook.", settings | {"max_tokens": 80, "temperature": 0})
    usual = agent.ask("Hello?")
    monkeypatch.setattr("agentsim.backends.local.generation.grouped_attention", nullcontext)
    assert agent.ask("Hello?") == usual and len(usual) > 60
