"""A poll with every kind of item, and respondents whose true answers are known from their ids."""

import json
import random
import re

AREAS = ["Health", "Schools, colleges", "Roads", "Parks"]
PETS = ["Dog", "Cat, any breed", "Fish", "None of these"]
ITEMS = [
    {
        "id": "trust",
        "text": "Trust [{{ factors.frame }}]?",
        "labels": ["Low", "Middling", "High"],
        "scale": "s",
    },
    {"id": "life", "kind": "number", "text": "Life?", "range": [0, 10]},
    {"id": "job", "kind": "number", "text": "Job?", "range": [0, 10]},
    {"id": "hours", "kind": "number", "text": "Hours?", "missing": []},
    {"id": "pets", "kind": "multi", "text": "Pets?", "labels": PETS},
    {"id": "had", "kind": "multi", "text": "Had?", "labels": PETS},
    {"id": "order", "kind": "rank", "text": "Order?", "labels": AREAS, "codes": [10, 20, 30, 40]},
    {"id": "best", "kind": "rank", "text": "Best?", "labels": AREAS, "top": 2},
    {"id": "split", "kind": "allocate", "text": "Split?", "labels": AREAS, "total": 10},
    {"id": "why", "kind": "text", "text": "Why?"},
    {
        "id": "mayor",
        "kind": "conjoint",
        "text": "Mayor?",
        "tasks": 2,
        "attributes": {"Job": ["nurse", "judge"], "What the candidate has promised to do": ["cut", "spend"]},
    },
]
# Each of these codes is also a real answer to some item.
MISSING = {"Don't know": 8, "Refused": 9}
POLL = {"name": "poll", "factors": {"frame": ["a", "b"]}, "missing": MISSING, "items": ITEMS}
_BY_WORD = {re.match(r"\w+", item["text"])[0]: item for item in ITEMS}


def truth(persona, item):
    """A number, a label, a list of labels, or an amount for each label."""
    draw, kind = random.Random(f"{persona}/{item['id']}"), item.get("kind")
    if kind in ("text", "conjoint"):
        return "Because." if kind == "text" else draw.randint(1, 2)
    if "missing" not in item and draw.random() < 0.15:
        return draw.choice(list(MISSING))
    if kind == "number":
        return draw.randint(0, 10) if "range" in item else draw.randint(-20, 4000) / 2
    if kind == "multi":
        return draw.sample(PETS[:3], draw.randint(0, 3)) or PETS[3:]
    if kind == "rank":
        return draw.sample(AREAS, item.get("top", 4))
    if kind == "allocate":
        tokens = draw.choices(AREAS, k=10)
        return {area: tokens.count(area) for area in AREAS}
    return draw.choice(item["labels"])


def columns(persona, item):
    """What each of the item's columns should hold: a value, or the label of a missing option."""
    given, kind, name = truth(persona, item), item.get("kind"), item["id"]
    if kind == "conjoint":
        return {f"{name}_{task}": given for task in (1, 2)}
    if kind not in ("multi", "rank", "allocate"):
        return {name: item["labels"].index(given) + 1 if given in item.get("labels", ()) else given}
    found = {}
    for code, label in zip(item.get("codes", range(1, 5)), item["labels"], strict=True):
        if isinstance(given, str):
            value = given
        elif kind == "rank":
            value = given.index(label) + 1 if label in given else len(given) + 1
        else:
            value = given[label] if kind == "allocate" else int(label in given)
        found[f"{name}_{code}"] = value
    return found


def expected(personas):
    return {
        (who, name): own for who in personas for item in ITEMS for name, own in columns(who, item).items()
    }


def stored(run):
    """In the form of `expected`, with None for any other gap."""
    found = {}
    for row in run.answers().query("repeat == 1").itertuples():
        given = row.label if row.missing_reason == "declined" else None
        if not isinstance(row.missing_reason, str):
            given = row.text if row.item == "why" else row.value
        found[row.persona, row.item] = given
    return found


def right_values(persona, question):
    """By each item's number on the sheet, its kind and its true answer in the numbers shown."""
    numbers = {label: int(number) for number, label in re.findall(r"^(\d+) = (.+)$", question, re.M)}
    values = {}
    for key, word in re.findall(r"^(\d+)\. (\w+)", question, re.M):
        given, kind = truth(persona, _BY_WORD[word]), _BY_WORD[word].get("kind")
        if isinstance(given, dict):
            given = [given[label] for label in numbers if label in given]
        elif kind in ("multi", "rank", "allocate"):
            given = [numbers[label] for label in ([given] if isinstance(given, str) else given)]
        elif kind is None:
            given = numbers[given]
        values[key] = kind, given
    return values


def as_asked(values):
    if len(values) > 1:
        return json.dumps(values)
    return values["1"] if isinstance(values["1"], str) else json.dumps(values["1"])


def respond(messages):
    persona = re.search(r"\[(p\d+)\]", messages[0]["content"])[1]
    return as_asked({key: own for key, (_, own) in right_values(persona, messages[-1]["content"]).items()})
