"""Studies of a questionnaire on a function, which keeps the prompts that it was sent."""

import json
import re
from collections import defaultdict

from helpers import people

from agentsim import Study


class Respondents:
    """`choose(persona, text, labels)` gives the label to pick, or the words of an open answer."""

    def __init__(self, choose=lambda persona, text, labels: labels[0] if labels else "Because."):
        self.choose, self.requests = choose, defaultdict(list)

    def reply(self, messages):
        persona, question = re.search(r"\[(p\d+)\]", messages[0]["content"])[1], messages[-1]["content"]
        self.requests[persona].append(messages)
        numbers = {label: int(number) for number, label in re.findall(r"^(-?\d+) = (.+)$", question, re.M)}
        items = re.findall(r"^(\d+)\. (.+)$", question, re.M)
        picks = {key: self.choose(persona, text, list(numbers)) for key, text in items}
        picks = {key: numbers.get(pick, pick) for key, pick in picks.items()}
        return json.dumps(picks) if len(picks) > 1 else str(picks["1"])

    def prompts(self, persona):
        return [messages[-1]["content"] for messages in self.requests[persona]]

    def study(self, instrument, personas=4, **more):
        personas = people(personas) if isinstance(personas, int) else personas
        return Study(instrument={"name": "poll", **instrument}, personas=personas, backend=self.reply, **more)


def wide(run, column="value"):
    return run.answers().query("repeat == 1").pivot(index="persona", columns="item", values=column)
