"""JSON schemas of replies, built around that of one item's value."""

from typing import Any

Schema = dict[str, Any]


def sheet_schema(size: int, value: Schema) -> Schema:
    return _closed_object({str(number): value for number in range(1, size + 1)})


def with_reason(value: Schema) -> Schema:
    return _closed_object({"reason": {"type": "string"}, "answer": value})


def _closed_object(properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
