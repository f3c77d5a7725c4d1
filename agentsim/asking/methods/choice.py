"""The model writes its answers."""

from collections.abc import Sequence

from agentsim.asking.form import Form
from agentsim.asking.methods.base import Method, Received
from agentsim.asking.reading.sample import SampleReply
from agentsim.asking.schemas import Schema, sheet_schema, with_reason
from agentsim.asking.task import Question
from agentsim.errors import InputError
from agentsim.model.calls import Chat
from agentsim.model.records import Reading, Shown
from agentsim.model.sameness import replies_digest

_REASON_TOKENS = 35


class WrittenChoice(Method):
    description = (
        "The model wrote each answer, in sheets of up to {size} items. Repeats were sampled separately."
    )

    def check(self, form: Form) -> None:
        instrument, template = form.instrument, form.condition.template
        states_limits = any("limits" in source for source in template.identity())
        for item in instrument.items:
            if not states_limits and any(item.limits(instrument.offered(item)).values()):
                raise InputError(
                    f"the prompt {template.name!r} does not say what a valid answer to {item.id} is; add "
                    '{% include "_questions.j2" %}, or word its `limits`. A run that an earlier release '
                    "began keeps that release's prompt, and needs a new condition for this item"
                )

    def question(self, form: Form, shown: Shown, again: bool, history: Sequence[dict[str, str]]) -> Question:
        (first, texts, offer, _), condition = form.display(shown), form.condition
        (*opening, last), prefill = form.render(shown, again)
        tokens, has_reasons = first.reply_tokens, condition.asking.reason and not first.is_open
        schema: Schema | None = None
        if has_reasons:
            tokens, schema = tokens + _REASON_TOKENS, with_reason(first.reply_schema(offer))
        if len(texts) > 1:
            schema = sheet_schema(len(texts), schema or first.reply_schema(offer))
        # A template's first words of the reply lead up to an option's number, and suit nothing else.
        if schema or not first.picks_one_option:
            prefill = ""
        chat = Chat([*opening, *history, last], len(texts) * tokens, schema, prefill)
        asked = form.whose(shown), chat.messages, prefill
        return Question(
            self.purpose, chat, replies_digest(self.purpose, asked, condition.model, condition.seed)
        )

    def read(self, form: Form, received: Received, repeats: Sequence[int]) -> list[Reading]:
        sheet, shown, attempt, sample_id, sample = received
        first, texts, offer, _ = form.display(shown)
        answers, reasons = first.read(SampleReply(sample, texts, offer), offer)
        return [
            Reading(*form.names, sheet, repeat, attempt, sample_id, shown, answers, reasons)
            for repeat in repeats
        ]
