"""Making a run of answers that were collected elsewhere."""

from agentsim.importing.importer import import_answers

__all__ = ["import_answers"]
