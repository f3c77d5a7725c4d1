"""The three ways of getting a probability for each option."""

from collections.abc import Sequence
from itertools import filterfalse

from agentsim.asking.form import Form
from agentsim.asking.methods.drawn import Drawn
from agentsim.asking.reading.distributions import Distribution, read_stated, read_tokens
from agentsim.asking.schemas import sheet_schema
from agentsim.asking.task import Question
from agentsim.errors import InputError
from agentsim.model.calls import Chat, Sample, Scoring
from agentsim.model.condition import Simulated
from agentsim.model.records import Shown
from agentsim.model.sameness import probabilities_digest, replies_digest

_CHANCE_TOKENS = 5


class TokenProbabilities(Drawn):
    """From the likeliest tokens that a server reports."""

    purpose = "score"
    asks_items_singly = True
    description = (
        "The probability of each option was read from the model's tokens, one item at a time. "
        "Repeats are seeded draws from those."
    )

    def check(self, form: Form) -> None:
        super().check(form)
        for sheet in self.sheets(form):
            first, _, offer, _ = form.display(sheet)
            # A server's tokens may split a longer number.
            if not all(0 <= number <= 9 for number in offer.numbers):
                raise InputError(
                    f"a server's token probabilities serve options numbered with one digit, and those of "
                    f'{first.id} are {offer.numbers[0]} to {offer.numbers[-1]}; use method = "stated"'
                )

    def question(self, form: Form, shown: Shown, again: bool, history: Sequence[dict[str, str]]) -> Question:
        messages, prefill = form.render(shown, again)
        chat = Chat(messages, form.display(shown).first.reply_tokens, None, prefill, logprobs=True)
        return Question(
            self.purpose, chat, probabilities_digest((form.whose(shown), messages), form.condition.model)
        )

    def distributions(self, form: Form, shown: Shown, sample: Sample) -> list[Distribution]:
        _, (text,), offer, _ = form.display(shown)
        return [read_tokens(sample.text, sample.tokens or [], text, offer, sample.finish != "stop")]


class ScoredInProcess(Drawn):
    """From a model in this process, which takes all of a persona's items in one call."""

    purpose = "score"
    reads_text = False
    asks_items_singly = True
    description = TokenProbabilities.description

    def sheets(self, form: Form) -> list[Shown]:
        """What this persona is shown, and then what it is not."""
        places = [place for sheet in form.layout.sheets() for place in sheet.items]
        parts = tuple(filter(form.is_shown, places)), tuple(filterfalse(form.is_shown, places))
        return [form.layout.one_sheet(part) for part in parts if part]

    def prompts(self, sheet: Shown) -> list[Shown]:
        return [sheet.alone(place) for place in range(len(sheet.items))]

    def question(self, form: Form, shown: Shown, again: bool, history: Sequence[dict[str, str]]) -> Question:
        singles = self.prompts(shown)
        rendered = [form.render(single) for single in singles]
        numbers = [form.display(single).offer.numbers for single in singles]
        scoring = Scoring([one.messages for one in rendered], numbers, rendered[0].prefill)
        return Question(
            self.purpose, scoring, probabilities_digest((form.whose(shown), rendered), form.condition.model)
        )

    def distributions(self, form: Form, shown: Shown, sample: Sample) -> list[Distribution]:
        return list(sample.probabilities or [])


class StatedProbabilities(Drawn):
    """As the model writes them out."""

    description = (
        "The model stated a probability for each option, in sheets of up to {size} items. "
        "Repeats are seeded draws from those."
    )

    def temperature(self, condition: Simulated) -> None:
        """They are drawn from as they are: the temperature was that of their writing."""

    def question(self, form: Form, shown: Shown, again: bool, history: Sequence[dict[str, str]]) -> Question:
        (first, texts, offer, _), condition = form.display(shown), form.condition
        messages = form.render(shown, again).messages
        tokens = len(texts) * (first.reply_tokens + len(offer.numbers) * _CHANCE_TOKENS)
        chat = Chat(
            messages, tokens, sheet_schema(len(texts), {"type": "array", "items": {"type": "number"}})
        )
        asked = form.whose(shown), messages, chat.prefill
        return Question(
            self.purpose, chat, replies_digest(self.purpose, asked, condition.model, condition.seed)
        )

    def distributions(self, form: Form, shown: Shown, sample: Sample) -> list[Distribution]:
        _, texts, offer, _ = form.display(shown)
        return read_stated(sample.text, len(texts), offer, sample.finish != "stop")
