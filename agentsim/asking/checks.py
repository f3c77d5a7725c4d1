"""Refusing, before anything is spent, a template or a design that cannot give answers."""

from agentsim.asking.form import Form
from agentsim.errors import InputError
from agentsim.model.calls import Messages

# A server's tokens may split a number of two digits.
_MOST_OPTIONS_BY_TOKEN = 9


def first_prompt(form: Form) -> Messages:
    """The first prompt of the form, once it is known that the form can be asked."""
    asking, instrument = form.condition.asking, form.instrument
    labels = [instrument.labels_of(item) for item in instrument.items]
    if asking.method != "choice" and (instrument.branches or not all(labels)):
        raise InputError(f'{instrument.name} has open or conditional items, which need method = "choice"')
    if instrument.branches and asking.item_order == "shuffled":
        raise InputError(
            f"{instrument.name} has conditional items, so its order cannot be shuffled; remove item_order"
        )
    if asking.option_order == "shuffled" and any("" in own for own in labels):
        raise InputError(
            f"{instrument.name} has options without a label, which lose their meaning when shuffled; "
            'label them, or use option_order = "reversed"'
        )
    by_token = asking.method == "probabilities" and not form.condition.scores_in_process
    if by_token and max(map(len, labels)) > _MOST_OPTIONS_BY_TOKEN:
        raise InputError(
            f"a server's token probabilities serve {_MOST_OPTIONS_BY_TOKEN} options at most; "
            'use method = "stated"'
        )

    sheet = form.requests_of(form.sheets[0])[0]
    messages = form.render(sheet).messages
    prompt = "\n".join(message["content"] for message in messages)
    if not all(text in prompt for text in form.display(sheet)[0]):
        raise InputError(
            f"the prompt {form.condition.prompt.name!r} leaves out items; loop over `items`, "
            'or add {% include "_questions.j2" %}'
        )
    return messages
