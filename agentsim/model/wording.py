"""Item wording that belongs to others, and so is fetched instead of shipped."""

import csv
import json
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from agentsim.errors import InputError
from agentsim.model.item import Item
from agentsim.util.downloads import Download
from agentsim.util.settings import Settings


class Wording(Settings):
    format: Literal["five-factor-e", "psyai", "opinionqa"]
    text: Download
    text_female: Download | None = None

    def fetch(self, ids: Sequence[str]) -> list[dict[str, Any]]:
        """Each item's `text`, and any `text_female` or `labels`. Only Pew's are found by id, not by place."""
        if self.format == "opinionqa":
            questions = read_opinionqa(self.text)
            # The last label is always "Refused", which the instrument offers as a missing option.
            found = {name: {"text": own.text, "labels": own.labels[:-1]} for name, own in questions.items()}
            return [found.get(name, {}) for name in ids]
        count = len(ids)
        sources = {"text": self.text, "text_female": self.text_female}
        forms = {field: self._read(source) for field, source in sources.items() if source}
        numbers = range(1, count + 1)
        if any(form.keys() != set(numbers) for form in forms.values()):
            raise InputError(f"{self.text.file} does not hold {count} items; give each item a text")
        return [{field: form[number] for field, form in forms.items()} for number in numbers]

    def is_whole(self, item: Item) -> bool:
        """Whether there is nothing to fetch for it."""
        return bool(item.text and (item.labels or self.format != "opinionqa"))

    @staticmethod
    def filled_in(item: Item, fetched: dict[str, Any]) -> Item:
        """The item's own text and labels stay, so one that is reworded still gets its labels."""
        own = {"text": item.text, "text_female": item.text, "labels": item.labels}
        return item.unchecked(**{key: value for key, value in fetched.items() if not own[key]})

    def _read(self, source: Download) -> dict[int, str]:
        content = source.fetch().read_text(encoding="utf-8")
        if self.format == "five-factor-e":
            pairs = [(row["id"], row["text"]) for row in json.loads(content)["questions"]]
        else:
            rows = csv.DictReader(content.splitlines(), delimiter="\t")
            pairs = [(row["item_index"], row["item"]) for row in rows]
        return {int(number): " ".join(text.split()) for number, text in pairs}


class PewQuestion(NamedTuple):
    text: str
    labels: tuple[str, ...]
    counts: tuple[int, ...]


def read_opinionqa(source: Download) -> dict[str, PewQuestion]:
    """Pew's questions by id, with how many people chose each option."""
    questions = {}
    for name, own in json.loads(source.fetch().read_text(encoding="utf-8")).items():
        text = own["question"].rsplit(" [", 1)[0]  # the file lists the options again after the question
        counts = [own["choice_counts"][str(code)] for code in range(1, len(own["choices"]) + 1)]
        questions[name] = PewQuestion(" ".join(text.split()), tuple(own["choices"]), tuple(counts))
    return questions
