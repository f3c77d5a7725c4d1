"""The questionnaires that are timed, as the keys of an instrument or as a Qualtrics file."""

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.poll_items import AGREE, AREAS

Keys = dict[str, Any]

_ROWS_OF_A_MATRIX = 5
_STORY = "{{ factors.who }} was {{ factors.cause }}, and looks for work {{ factors.search }}."

POLL = {
    "name": "poll",
    "items": [
        {"id": "services", "text": "Services are good.", "labels": AGREE, "missing": ["Don't know"]},
        {"id": "area", "kind": "choice", "text": "Which matters most?", "labels": AREAS, "shuffle": True},
        {"id": "minutes", "kind": "number", "text": "How many minutes to work?", "range": [0, 180]},
        {"id": "used", "kind": "multi", "text": "Which have you used?", "labels": AREAS},
        {"id": "worries", "kind": "rank", "text": "Which worry you most?", "labels": AREAS, "shuffle": True},
        {"id": "budget", "kind": "allocate", "text": "Divide the budget.", "labels": AREAS, "total": 100},
        {"id": "change", "kind": "text", "text": "What would you change?"},
    ],
}
VIGNETTE = {
    "name": "vignette",
    "labels": AGREE,
    "factors": {
        "who": ["Tom", "Ann"],
        "cause": ["laid off", "fired"],
        "search": ["daily", "seldom", "never"],
    },
    "items": [f"{_STORY} Should we spend on {area}?" for area in AREAS],
}
CONJOINT = {
    "name": "conjoint",
    "items": [
        {
            "id": "vote",
            "kind": "conjoint",
            "text": "Which candidate would you vote for?",
            "tasks": 5,
            "attributes": {f"Trait{n}": [f"level {level}" for level in range(2 + n)] for n in range(8)},
            "forbid": [{"Trait0": "level 0", "Trait1": "level 2"}],
        }
    ],
}


def write_qsf(path: Path, topics: int) -> None:
    """Blocks in random order. Each has a filter question and, behind it, a matrix that quotes its answer."""
    questions, blocks = [], []
    for topic in range(topics):
        screener, matrix = f"QID{2 * topic + 1}", f"QID{2 * topic + 2}"
        test = {
            "LogicType": "Question",
            "LeftOperand": f"q://{screener}/SelectableChoice/1",
            "Operator": "NotSelected",
        }
        questions += [
            _question(screener, "MC", "SAVR", f"<p>How often do you meet <b>matter {topic}</b>?</p>")
            | _options("Choice", ["Never", "Sometimes", "Often"]),
            _question(
                matrix, "Matrix", "Likert", f"You said ${{q://{screener}/ChoiceGroup/SelectedChoices}}."
            )
            | _options("Choice", [f"View {row} of matter {topic}." for row in range(_ROWS_OF_A_MATRIX)])
            | _options("Answer", AGREE)
            | {"SubSelector": "SingleAnswer"}
            | {"DisplayLogic": {"Type": "BooleanExpression", "0": {"Type": "If", "0": test}}},
        ]
        first, second = ({"Type": "Question", "QuestionID": own} for own in (screener, matrix))
        elements = [first, {"Type": "Page Break"}, second]
        blocks.append(
            {
                "Type": "Standard",
                "ID": f"BL_{topic}",
                "Description": f"Topic {topic}",
                "BlockElements": elements,
            }
        )
    members = [{"Type": "Standard", "ID": own["ID"], "FlowID": f"FL_{n}"} for n, own in enumerate(blocks, 3)]
    shuffled = {"Type": "BlockRandomizer", "SubSet": topics, "FlowID": "FL_2", "Flow": members}
    elements = [
        {"Element": "BL", "Payload": blocks},
        {"Element": "FL", "Payload": {"Type": "Root", "FlowID": "FL_1", "Flow": [shuffled]}},
        *({"Element": "SQ", "PrimaryAttribute": own["QuestionID"], "Payload": own} for own in questions),
    ]
    path.write_text(json.dumps({"SurveyEntry": {"SurveyName": "Topics"}, "SurveyElements": elements}))


def write_responses(path: Path, topics: int, people: int) -> None:
    """Random answers to that survey, under the three header rows of a Qualtrics export."""
    rng = np.random.default_rng(2)
    columns: dict[str, Any] = {"finished": [1] * people, "_recordId": [f"R_{n}" for n in range(people)]}
    for topic in range(topics):
        columns[f"QID{2 * topic + 1}"] = often = rng.integers(1, 4, people)
        for row in range(1, _ROWS_OF_A_MATRIX + 1):
            columns[f"QID{2 * topic + 2}_{row}"] = np.where(often > 1, rng.choice(list("12345"), people), "")
    names = ["Finished", "ResponseId", *list(columns)[2:]]
    header = [names, names, [json.dumps({"ImportId": own}) for own in columns]]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([*header, *zip(*columns.values(), strict=True)])


def _question(name: str, kind: str, selector: str, text: str) -> Keys:
    keys = {"QuestionID": name, "DataExportTag": name, "QuestionType": kind, "Selector": selector}
    return keys | {"QuestionText": text}


def _options(key: str, labels: list[str]) -> Keys:
    numbered = {str(number): {"Display": label} for number, label in enumerate(labels, 1)}
    return {f"{key}s": numbered, f"{key}Order": list(numbered)}
