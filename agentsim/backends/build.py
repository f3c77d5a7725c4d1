"""From settings to a backend. Each kind is imported only when it is used."""

from importlib.util import find_spec

from agentsim.backends.base import Abilities, Backend
from agentsim.backends.settings import BackendSettings
from agentsim.errors import InputError


def build_backend(settings: BackendSettings) -> Backend:
    """A backend that is ready to call: its key, libraries and model files are all there."""
    match settings.kind:
        case "litellm":
            from agentsim.backends.via_litellm import LiteLLM

            return LiteLLM(settings)
        case "openai-compatible":
            from agentsim.backends.openai_compatible import OpenAICompatible

            return OpenAICompatible(settings)
        case "replay":
            from agentsim.backends.replay import Replay

            assert settings.path
            return Replay(settings.path)
        case "local":
            if not (find_spec("torch") and find_spec("transformers")):
                raise InputError(
                    "the local backend needs the extra 'local'; in agentsim's folder, run "
                    'pip install ".[local]"'
                )
            from agentsim.backends.local.backend import Local

            return Local(settings)


def abilities_of(settings: BackendSettings) -> Abilities:
    """What a backend could do, found without a key, a download or a call."""
    if settings.kind == "litellm":
        from agentsim.backends.via_litellm import Route

        return Route(settings).abilities()
    if settings.kind == "local":
        from agentsim.backends.local import abilities

        return abilities(has_gpu=False)
    return build_backend(settings.model_copy(update={"api_key_env": None})).abilities
