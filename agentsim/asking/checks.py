"""Refusing, before anything is spent, a template or a design that cannot give answers."""

from agentsim.asking.form import Form
from agentsim.asking.methods import method_of
from agentsim.errors import InputError
from agentsim.model.calls import Messages


def first_prompt(form: Form) -> Messages:
    """The first prompt of the form, once it is known that the form can be asked."""
    asking, instrument, method = form.condition.asking, form.instrument, method_of(form.condition)
    method.check(form)
    if instrument.branches and asking.item_order == "shuffled":
        raise InputError(
            f"{instrument.name} has conditional items, so its order cannot be shuffled; remove item_order"
        )
    for item in instrument.items:
        is_counted = "" in instrument.labels_of(item) and not instrument.given_codes(item)
        if is_counted and asking.option_order == "shuffled":
            raise InputError(
                f"{instrument.name} has options without a label, which lose their meaning when shuffled; "
                'label them, give them codes, or use option_order = "reversed"'
            )

    shown = method.prompts(method.sheets(form)[0])[0]
    messages = form.render(shown).messages
    prompt = "\n".join(message["content"] for message in messages)
    if not all(text in prompt for text in form.display(shown).texts):
        raise InputError(
            f"the prompt {form.condition.template.name!r} leaves out items; loop over `items`, "
            'or add {% include "_questions.j2" %}'
        )
    return messages
