"""Telling, without running it, whether JavaScript can do more than style a page."""

import re

_STRING_OR_COMMENT = re.compile(
    r"""("(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?|`[^`]*+`?)|//[^\n]*|/\*.*?(?:\*/|\Z)""", re.S
)
# Whatever is done to the buttons that turn the page changes no question.
_ON_BUTTONS = re.compile(
    r"""(?:jQuery|\$j?|getElementById)\(\s*["']#?(?:NextButton|PreviousButton|Buttons|Logo|ProgressBar)["']\s*\)"""
    r"""\s*\.\w+"""
)
_HIDING = re.compile(r"display\W{1,9}none|visibility\W{1,9}hidden|opacity\W{1,9}0(?![.\d])", re.I)
_STYLING = re.compile(r"\.style\.\w+\s*=")
_CHANGE = re.compile(r"(?:\.\s*\w++|\])\s*+\+?=(?!=)|\]\s*\(")
_CALL = re.compile(r"(?<![\w$])([\w$]++)\s*+\(")
_HARMLESS = re.compile(
    r"function|if|for|while|switch|catch|return|jQuery|\$j?|addOn(load|Ready|Unload|PageSubmit)|ready"
    r"|css|setStyle|width|height|log|focus|blur|scrollTo|scrollTop|preventDefault|stopPropagation"
    r"|(hide|show|enable|disable|click)(Next|Previous)Button|set(Timeout|Interval)|clear(Timeout|Interval)"
    r"|delay|bind|on|addEventListener|observe|each|forEach|find|eq|first|last|parent|children|closest|not"
    r"|getQuestion(Text)?Container|getChoiceContainer|getElements?By\w+|querySelector(All)?"
    r"|\w*requestFullscreen",
    re.I,
)
_SETS_FIELD = re.compile(r"""(set(JS)?|add)EmbeddedData\(\s*["'`]([^"'`]{1,200})""")


def does_something(script: str) -> bool:
    """Only calls that are known to be harmless pass, so a script in doubt does something."""
    code = _STRING_OR_COMMENT.sub(lambda found: found[1] or "", script)
    code = _ON_BUTTONS.sub("css", code)
    if _HIDING.search(code):
        return True
    code = _STYLING.sub("", _STRING_OR_COMMENT.sub("''", code))
    own = set(re.findall(r"\bfunction\s++([\w$]+)", code))
    calls = set(_CALL.findall(code)) - own
    return bool(_CHANGE.search(code)) or not all(map(_HARMLESS.fullmatch, calls))


def fields_set_by(script: str) -> list[str]:
    return [f"__js_{name}" if is_new else name for _, is_new, name in _SETS_FIELD.findall(script)]
