"""Real architectures with a few random weights, and a tokenizer trained on the spot."""

import torch
from helpers import ROOT
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

CHAT = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
SMALL = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
}
ARCHITECTURES = {
    "llama": SMALL | {"max_position_embeddings": 2800},
    "granite": SMALL | {"embedding_multiplier": 12, "logits_scaling": 0.5, "tie_word_embeddings": True},
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 2048},
    "mistral": SMALL | {"sliding_window": 4096},
    "gemma3_text": SMALL | {"head_dim": 8, "sliding_window": 16},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4},
    "lfm2": SMALL | {"layer_types": ["conv", "full_attention"]},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2},
}


def save_tiny_model(
    folder, architecture="llama", joins_spaces=False, chat=CHAT, likes_digits=False, dtype=torch.float32
):
    """With `joins_spaces`, " 4" is one token, as in GPT-2. `likes_digits` lifts options 1 to 6."""
    core = Tokenizer(models.BPE())
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False)
    apart = pre_tokenizers.Sequence([pre_tokenizers.Digits(individual_digits=True), byte_level])
    core.pre_tokenizer, core.decoder = byte_level if joins_spaces else apart, decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=500,
        special_tokens=["<|start|>", "<|end|>"],
        initial_alphabet=byte_level.alphabet(),
        show_progress=False,
    )
    core.train_from_iterator(
        [(ROOT / "instruments/open-big-five.toml").read_text(), " 1 2 3 4 5 6" * 50], trainer
    )
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<|end|>", chat_template=chat)
    torch.manual_seed(0)
    shape = ARCHITECTURES[architecture] | {
        "initializer_range": 0.2,
        "bos_token_id": 0,
        "eos_token_id": 1,
        "pad_token_id": 1,
    }
    model = AutoModelForCausalLM.from_config(
        AutoConfig.for_model(architecture, vocab_size=len(tokenizer), **shape)
    )
    if likes_digits:
        with torch.no_grad():
            model.get_input_embeddings().weight[:, 0] = 30
            model.lm_head.weight[:, 0] = 0
            model.lm_head.weight[:, 1:] *= 3
            model.lm_head.weight[tokenizer.convert_tokens_to_ids(list("123456")), 0] = 2
    model.to(dtype).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
