"""JSON schemas of replies."""

from functools import lru_cache
from typing import Any


@lru_cache(maxsize=256)
def reply_schema(size: int, options: int, reason: bool, stated: bool) -> dict[str, Any]:
    answer: dict[str, Any] = {"type": "integer", "enum": list(range(1, options + 1))}
    if stated:
        answer = {"type": "array", "items": {"type": "number"}}
    elif reason:
        answer = _closed_object({"reason": {"type": "string"}, "answer": answer})
        if size == 1:
            return answer
    return _closed_object({str(number): answer for number in range(1, size + 1)})


def _closed_object(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
