"""The `[asking]` table of a study."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from agentsim import limits
from agentsim.settings import Settings


class Asking(Settings):
    prompt: str = "standard"
    method: Literal["choice", "probabilities", "stated"] = "choice"
    reason: bool = False
    memory: bool = False
    items_per_request: int = Field(20, ge=1, le=limits.ITEMS)
    option_order: Literal["fixed", "reversed", "shuffled"] = "fixed"
    item_order: Literal["fixed", "shuffled"] = "fixed"
    unknown_sex: Literal["male", "female"] = "male"
    attempts: int = Field(5, ge=1, le=20)

    @field_validator("prompt", mode="before")
    @classmethod
    def _a_path_is_a_name(cls, prompt: Any) -> Any:
        return str(prompt) if isinstance(prompt, Path) else prompt

    def identity(self) -> dict[str, Any]:
        """What makes answers unlike. The prompt is compared by its text, not by its name."""
        return self.model_dump(exclude={"prompt", "attempts"})
