"""Small Qualtrics surveys, put together in the form of a .qsf file."""

import csv
import json
from itertools import count

YES_NO = ["Yes", "No"]


def listed(labels):
    """From a list, or from a table by id."""
    by_id = labels if isinstance(labels, dict) else dict(enumerate(labels, 1))
    return {str(own): one if isinstance(one, dict) else {"Display": one} for own, one in by_id.items()}


def question(number, kind, selector, choices=None, answers=None, text=None, tag=None, **more):
    payload = {
        "QuestionID": f"QID{number}",
        "DataExportTag": tag or f"Q{number}",
        "QuestionType": kind,
        "Selector": selector,
        "QuestionText": f"About {number}?" if text is None else text,
    }
    for key, labels in (("Choice", choices), ("Answer", answers)):
        if labels is not None:
            payload |= {f"{key}s": listed(labels), f"{key}Order": list(listed(labels))}
    return payload | more


def single(number, choices=YES_NO, **more):
    return question(number, "MC", "SAVR", choices, **more)


def multiple(number, choices, **more):
    return question(number, "MC", "MAVR", choices, **more)


def matrix(number, rows, answers, **more):
    return question(number, "Matrix", "Likert", rows, answers, **{"SubSelector": "SingleAnswer"} | more)


def entry(number, **more):
    return question(number, "TE", "SL", **more)


def note(number, text, **more):
    return question(number, "DB", "TB", text=text, **more)


def validation(**settings):
    return {"Validation": {"Settings": settings}}


def block(name, *questions, **options):
    """A question may carry its `SkipLogic`, and "break" is a page break."""
    return {"Type": "Standard", "name": name, "questions": questions, "Options": options}


def skip(number, choice, goal, condition="Selected"):
    return {
        "Locator": f"q://QID{number}/SelectableChoice/{choice}",
        "Condition": condition,
        "SkipToDestination": goal,
    }


def randomiser(pick, *flow):
    return {"Type": "BlockRandomizer", "SubSet": pick, "Flow": list(flow)}


def group(*flow, **more):
    return {"Type": "Group", "Flow": list(flow), **more}


def fields(**values):
    """None lists a field without setting it."""
    listed = [
        {"Field": name, "Type": "Recipient"}
        if value is None
        else {"Field": name, "Type": "Custom", "Value": value}
        for name, value in values.items()
    ]
    return {"Type": "EmbeddedData", "EmbeddedData": listed}


def branch(condition, *flow):
    return {"Type": "Branch", "BranchLogic": condition, "Flow": list(flow)}


def end():
    return {"Type": "EndSurvey"}


def on_answer(address, operator="Selected", right=None):
    return {
        "LogicType": "Question",
        "LeftOperand": f"q://{address}",
        "Operator": operator,
        "RightOperand": right,
    }


def chose(number, choice, operator="Selected"):
    return on_answer(f"QID{number}/SelectableChoice/{choice}", operator)


def on_field(name, right, operator="EqualTo"):
    return {"LogicType": "EmbeddedField", "LeftOperand": name, "Operator": operator, "RightOperand": right}


def logic(*tests):
    return {
        "0": {"Type": "If"} | {str(at): test for at, test in enumerate(tests)},
        "Type": "BooleanExpression",
    }


def survey(*flow, title="A survey"):
    """The flow's elements are numbered in their order, from FL_2."""
    blocks, questions, numbers = {}, {}, count(2)

    def element(given):
        own = {"FlowID": f"FL_{next(numbers)}"}
        if "questions" not in given:
            return given | own | ({"Flow": list(map(element, given["Flow"]))} if "Flow" in given else {})
        elements = []
        for one in given["questions"]:
            if one == "break":
                elements.append({"Type": "Page Break"})
                continue
            questions[one["QuestionID"]] = {key: value for key, value in one.items() if key != "SkipLogic"}
            elements.append(
                {"Type": "Question"} | {key: one[key] for key in ("QuestionID", "SkipLogic") if key in one}
            )
        name = f"BL_{given['name'].replace(' ', '')}"
        keys = {"Description": given["name"], "BlockElements": elements, "Options": given["Options"]}
        blocks[name] = {"Type": "Standard", "ID": name, **keys}
        return {"Type": "Standard", "ID": name} | own

    root = {"Type": "Root", "FlowID": "FL_1", "Flow": list(map(element, flow))}
    elements = [{"Element": "BL", "Payload": list(blocks.values())}, {"Element": "FL", "Payload": root}]
    elements += [{"Element": "SQ", "PrimaryAttribute": own, "Payload": one} for own, one in questions.items()]
    return {"SurveyEntry": {"SurveyName": title, "SurveyLanguage": "EN"}, "SurveyElements": elements}


def saved(folder, *flow):
    path = folder / "survey.qsf"
    path.write_text(json.dumps(survey(*flow)))
    return path


def responses(path, columns, finished="1"):
    """`columns` has the cells of each (name, import id), or (name, import id, wording)."""
    size = len(next(iter(columns.values())))
    own = {
        ("Finished", "finished"): [finished] * size,
        ("ResponseId", "_recordId"): [f"R_{row:03}" for row in range(size)],
    }
    columns = own | columns
    ids = [key[1] if isinstance(key[1], tuple) else (key[1],) for key in columns]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(key[0] for key in columns)
        writer.writerow(key[2] if len(key) > 2 else key[0] for key in columns)
        writer.writerow(json.dumps(dict(zip(("ImportId", "choiceId"), one, strict=False))) for one in ids)
        writer.writerows(zip(*columns.values(), strict=True))
    return path
