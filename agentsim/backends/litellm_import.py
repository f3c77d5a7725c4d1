"""LiteLLM, imported with its own traffic and printing switched off."""

import os
from functools import cache
from types import ModuleType


@cache
def quiet_litellm() -> ModuleType:
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # or it loads any .env file that it finds
    import litellm

    litellm.disable_hf_tokenizer_download = True
    litellm.suppress_debug_info = True
    module: ModuleType = litellm
    return module
