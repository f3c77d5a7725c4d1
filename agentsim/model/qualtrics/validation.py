"""What a question accepts as an answer."""

from agentsim.model.qualtrics.survey import Part
from agentsim.util.settings import Keys


class Validation:
    """A rule that none of its methods has taken up `is_unenforced`."""

    def __init__(self, question: Part) -> None:
        self._settings = question["Validation"]["Settings"]
        self._type = self._settings["Type"].text
        self.is_forced = self._settings["ForceResponse"].text == "ON"
        self.is_unenforced = self._type not in ("", "None")

    def counts(self, options: int) -> Keys:
        """The `least` and `most` of a question with so many options that go together."""
        least, most = int(self.is_forced), 0
        if self._type in ("MinChoices", "ChoiceRange"):
            least = max(least, self._settings["MinChoices"].count)
            most = self._settings["MaxChoices"].count if self._type == "ChoiceRange" else 0
            self.is_unenforced = False
        elif limit := self._custom_most():
            most, self.is_unenforced = limit, False
        return {"least": min(least, max(options, 1))} | ({"most": most} if most else {})

    def _custom_most(self) -> int:
        if self._type != "CustomValidation":
            return 0
        sets = self._settings["CustomValidation"]["Logic"].numbered()
        tests = [test for own in sets for test in own.numbered()]
        if len(tests) != 1 or not tests[0]["LeftOperand"].text.endswith("/SelectedChoicesCount"):
            return 0
        limit = tests[0]["RightOperand"].count
        return {"LessThanOrEqual": limit, "LessThan": max(0, limit - 1)}.get(tests[0]["Operator"].text, 0)

    def top(self, options: int) -> Keys:
        least, most = self._settings["MinChoices"].count, self._settings["MaxChoices"].count
        if self._type != "ChoiceRange" or least != most or not 0 < most <= options:
            return {}
        self.is_unenforced = False
        return {"top": most} if most < options else {}

    def total(self) -> float | None:
        if self._type != "ChoicesTotal":
            return None
        self.is_unenforced = False
        return self._settings["ChoiceTotal"].number

    def entry(self) -> tuple[str, Keys, str]:
        """The kind and keys of an item for a box to write in, and any limit that only its text can give."""
        if self._type != "ContentType" or self._settings["ContentType"].text != "ValidNumber":
            return "text", {}, ""
        rule = self._settings["ValidNumber"]
        low, high = rule["Min"].number, rule["Max"].number
        keys: Keys = {"decimals": min(rule["NumDecimals"].count, 15)} if rule["NumDecimals"].text else {}
        self.is_unenforced = (low is None) != (high is None)
        if low is not None and high is not None:
            # Without this, a short range would be a rating, which takes whole numbers only.
            return "number", {"range": [low, high if keys else float(high)], **keys}, ""
        limits = [f" ({sign} {end})" for sign, end in (("≥", low), ("≤", high)) if end is not None]
        return "number", keys, "".join(limits)
