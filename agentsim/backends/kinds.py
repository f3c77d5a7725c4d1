"""The kinds of backend, each by its settings class."""

from agentsim.util.registry import Registry

BACKEND_KINDS = Registry(
    "kind of backend",
    {
        "litellm": "agentsim.backends.via_litellm:LiteLLMSettings",
        "openai-compatible": "agentsim.backends.openai_compatible:OpenAICompatibleSettings",
        "local": "agentsim.backends.local:LocalSettings",
        "replay": "agentsim.backends.replay:ReplaySettings",
        "function": "agentsim.backends.function:FunctionSettings",
    },
    group="agentsim.backends",
)
