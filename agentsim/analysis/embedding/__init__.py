"""Vectors for profiles: from MiniLM, a LiteLLM model, or the user's own matrix or function."""

from agentsim.analysis.embedding.vectors import Embedder, embed, embedder_name

__all__ = ["Embedder", "embed", "embedder_name"]
