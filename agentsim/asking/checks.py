"""Refusing, before anything is spent, a template or a design that cannot give answers."""

from agentsim.asking.form import Form
from agentsim.asking.methods import method_of
from agentsim.errors import InputError, listing
from agentsim.model.calls import Messages
from agentsim.model.instrument import Instrument
from agentsim.model.kinds.steps import Note


def first_prompt(form: Form) -> Messages:
    """The first prompt of the form, once it is known that the form can be asked."""
    asking, instrument, method = form.condition.asking, form.instrument, method_of(form.condition)
    method.check(form)
    if lacking := form.layout.flow.attributes - form.persona.attributes.keys():
        known = listing(form.persona.without(form.condition.assigned_names).attributes, 12) or "none"
        raise InputError(
            f"{instrument.name} uses persona.{min(lacking)}, which persona {form.persona.id!r} lacks (it has "
            f"{known}); mend the name, or give every persona that attribute"
        )
    if form.layout.flow.follows_answers and asking.item_order == "shuffled":
        raise InputError(
            f"{instrument.name} has conditional items, so its order cannot be shuffled; remove item_order"
        )
    for item in instrument.items:
        is_counted = "" in instrument.labels_of(item) and not instrument.given_codes(item)
        if is_counted and (item.shuffle or asking.option_order == "shuffled"):
            raise InputError(
                f"{instrument.name} has options without a label, which lose their meaning when shuffled; "
                'label them, give them codes, or use option_order = "reversed"'
            )

    asked = next((sheet for sheet in method.sheets(form) if form.is_shown(sheet.items[0])), None)
    if asked is None:
        return []
    shown = method.prompts(asked)[0]
    messages = form.render(shown).messages
    prompt = "\n".join(message["content"] for message in messages)
    if not all(text in prompt for text in form.display(shown).texts):
        raise InputError(
            f"the prompt {form.condition.template.name!r} leaves out items; loop over `items`, "
            'or add {% include "_questions.j2" %}'
        )
    if _has_passages(instrument) and form.display(shown).instructions not in prompt:
        raise InputError(
            f"the prompt {form.condition.template.name!r} leaves out the instructions, with which notes and "
            "stimuli are shown; add {{ instructions }}"
        )
    return messages


def _has_passages(instrument: Instrument) -> bool:
    has_notes = any(isinstance(item, Note) for item in instrument.items)
    return has_notes or any(block.stimulus for block in instrument.blocks.values())
