"""What columns and their values mean, for the formats that can say so."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Codebook:
    title: str = ""
    variables: dict[str, str] = field(default_factory=dict)
    values: dict[str, dict[int, str]] = field(default_factory=dict)
