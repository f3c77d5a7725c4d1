"""Item wording that belongs to others, and so is fetched instead of shipped."""

import csv
import json
from typing import Literal

from agentsim.errors import InputError
from agentsim.util.downloads import Download
from agentsim.util.settings import Settings


class Wording(Settings):
    format: Literal["five-factor-e", "psyai"]
    text: Download
    text_female: Download | None = None

    def fetch(self, count: int) -> list[dict[str, str]]:
        """The `text`, and `text_female` if there is one, of items 1 to `count`."""
        sources = {"text": self.text, "text_female": self.text_female}
        forms = {field: self._read(source) for field, source in sources.items() if source}
        numbers = range(1, count + 1)
        if any(form.keys() != set(numbers) for form in forms.values()):
            raise InputError(f"{self.text.file} does not hold {count} items; give each item a text")
        return [{field: form[number] for field, form in forms.items()} for number in numbers]

    def _read(self, source: Download) -> dict[int, str]:
        content = source.fetch().read_text(encoding="utf-8")
        if self.format == "five-factor-e":
            pairs = [(row["id"], row["text"]) for row in json.loads(content)["questions"]]
        else:
            rows = csv.DictReader(content.splitlines(), delimiter="\t")
            pairs = [(row["item_index"], row["item"]) for row in rows]
        return {int(number): " ".join(text.split()) for number, text in pairs}
