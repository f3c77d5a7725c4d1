"""HTML as plain text, with what the text would lose."""

import re
import warnings
from functools import lru_cache
from typing import TYPE_CHECKING

from agentsim.model.qualtrics.scripts import does_something
from agentsim.model.qualtrics.survey import Unsupported

if TYPE_CHECKING:
    from bs4 import Tag

_MOST_TAGS, _MOST_CHARACTERS = 20_000, 500_000
_UNCLOSED, _MOST_UNCLOSED = re.compile(r"<[a-zA-Z/?][^<>]*+(?!>)"), 50
_LINE, _PARAGRAPH = "\x01", "\x02"  # breaks that merge with their neighbours, unlike <br>
_AROUND = {
    **dict.fromkeys(("div", "tr", "dt", "dd", "caption", "section", "center"), (_LINE, _LINE)),
    **dict.fromkeys(("p", "table", "ul", "ol", "blockquote", "hr", "pre"), (_PARAGRAPH, _PARAGRAPH)),
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6"), (_PARAGRAPH, _PARAGRAPH)),
    **dict.fromkeys(("s", "del", "strike"), ("~~", "~~")),
    "br": ("\n", ""),
}
_UNSEEN = {"style", "head", "title", "noscript", "template", "script"}
_MEDIA = {
    **dict.fromkeys(("img", "svg", "canvas"), "an image"),
    **dict.fromkeys(("video", "audio", "embed", "object"), "video or sound"),
    **dict.fromkeys(("input", "select", "textarea"), "a form of its own in its HTML"),
    "iframe": "an embedded page or video",
}
_ORNAMENT = re.compile(r"logo|letterhead|spacer|divider", re.I)
_ABOUT_PICTURES = re.compile(r"logo|image|picture|photo|brand", re.I)
_SHORTEST_PROSE = 200


@lru_cache(maxsize=512)
def plain_text(html: str) -> str:
    if len(html) > _MOST_CHARACTERS or html.count("<") > _MOST_TAGS:
        raise Unsupported("has too long a text, or an image within it")
    if "<" not in html and "&" not in html:
        return " ".join(html.split())
    # The parser searches to the end for the close of each.
    if len(_UNCLOSED.findall(html)) + html.count("<!--") - html.count("-->") > _MOST_UNCLOSED:
        raise Unsupported("has HTML that cannot be read")
    from bs4 import BeautifulSoup, ParserRejectedMarkup

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about text that looks like an address or like XML
        try:
            soup = BeautifulSoup(html, "html.parser")
        except ParserRejectedMarkup:
            raise Unsupported("has HTML that cannot be read") from None
    text, media = _read(soup)
    for tag in media:
        if not _is_decoration(tag, text):
            raise Unsupported(f"has {_MEDIA[tag.name]}")
    return text


def _read(soup: "Tag") -> tuple[str, list["Tag"]]:
    """Without recursion, since pasted text may be nested very deep."""
    from bs4.element import NavigableString, Tag

    pieces: list[str] = []
    media = []
    cells = 0  # that are open. A row of a table stays on one line
    waiting: list[object] = [soup]
    while waiting:
        node = waiting.pop()
        if type(node) is NavigableString:
            pieces.append(re.sub(r"[\s\x01\x02]+", " ", node))
        elif isinstance(node, tuple):
            cells -= node[1]
            pieces.append(node[0])
        elif isinstance(node, Tag):
            if node.name == "script" and (node.get("src") or does_something(node.get_text())):
                raise Unsupported("has JavaScript that does more than style the page")
            if node.name in _UNSEEN or _has_style(node, r"display\s*:\s*none") or node.has_attr("hidden"):
                continue
            if node.name in _MEDIA:
                media.append(node)
                continue
            before, after = _around(node)
            if cells and before in (_LINE, _PARAGRAPH, "\n") and node.name != "tr":
                before = after = " "
            is_cell = node.name in ("td", "th")
            cells += is_cell
            pieces.append(before)
            waiting += [(after, is_cell), *reversed(node.contents)]
    return _tidied("".join(pieces)), media


def _around(tag: "Tag") -> tuple[str, str]:
    if tag.name == "li":
        return f"{_LINE}- ", _LINE
    if tag.name in ("td", "th"):
        return "| ", " "
    if tag.name == "sup" and str(tag.string).lstrip("-").isdecimal():
        return "^", ""
    if _has_style(tag, "line-through"):
        return _AROUND["s"]
    return _AROUND.get(tag.name, ("", ""))


def _has_style(tag: "Tag", pattern: str) -> bool:
    return re.search(pattern, str(tag.get("style", "")), re.I) is not None


def _tidied(text: str) -> str:
    def joined(gap: re.Match[str]) -> str:
        if _PARAGRAPH in gap[0] or gap[0].count("\n") + (_LINE in gap[0]) > 1:
            return "\n\n"
        return "\n" if gap[0].strip(" ") else " "

    return re.sub(f"[ \n{_LINE}{_PARAGRAPH}]+", joined, re.sub("[\u200b\ufeff]", "", text)).strip()


def _is_decoration(tag: "Tag", text: str) -> bool:
    """A dot, an image that says that it is one, or a logo over prose that is not about it."""
    if tag.name != "img":
        return False
    if tag.get("role") in ("presentation", "none") or {tag.get("width"), tag.get("height")} <= {"0", "1"}:
        return True
    names = " ".join(str(tag.get(key, "")).rpartition("/")[2][:100] for key in ("alt", "title", "src"))
    return bool(_ORNAMENT.search(names)) and len(text) >= _SHORTEST_PROSE and not _ABOUT_PICTURES.search(text)
