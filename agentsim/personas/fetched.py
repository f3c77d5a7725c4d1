"""What a source fetched from a service."""

from dataclasses import dataclass, field


@dataclass
class Fetched:
    """Responses by request, as a run file keeps them. When `is_final`, no new one may be made."""

    responses: dict[str, str] = field(default_factory=dict)
    is_final: bool = False
