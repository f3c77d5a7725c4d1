"""An item's column in an SPSS or Stata file. One reading holds for all of it: by label, or by code."""

from collections.abc import Collection

from agentsim.errors import InputError, listing
from agentsim.importing.cells import Mark, Options, mark_of, number_and_label, number_in
from agentsim.importing.names import unique, words
from agentsim.model.answers import Answer, Missing
from agentsim.util.tables.grid import Book
from agentsim.util.tables.labelled import means_no_answer


def settled_by_labels(
    book: Book, cells: Collection[str], options: Options, missing: Collection[Mark]
) -> dict[str, Answer]:
    """The answers that the file's labels settle. Cells that they leave out are read by their code."""
    matched = _matched(book, options)
    skipped: dict[str, Answer] = {
        code: Missing.SKIPPED
        for code, label in book.items()
        if mark_of(code) in missing
        or mark_of(label) in missing
        or (code not in matched and means_no_answer(label) and number_in(code) not in options.coding)
    }
    book = {code: label for code, label in book.items() if code not in skipped}
    matched = {code: own for code, own in matched.items() if code in book}
    used = {cell for cell in cells if cell and cell not in skipped and mark_of(cell) not in missing}
    declined: dict[str, Answer] = {
        code: own for code, own in matched.items() if own in options.declined.values()
    }
    skipped |= declined
    book = {code: label for code, label in book.items() if code not in declined}
    matched = {code: own for code, own in matched.items() if code not in declined}
    used -= declined.keys()
    numbers = {own: number for number, own in options.coding.items()}
    agree = all(number_in(code) == numbers[own] for code, own in matched.items())

    if options.is_recounted:  # the user has said what the codes mean
        if not agree:
            raise InputError(f"its labels ({_shown(book)}) contradict coded; remove or mend that option")
        return skipped
    is_mixed = len({number_in(book[code]) is None for code in matched}) > 1
    if used <= matched.keys() and not is_mixed:
        return {**matched, **skipped}
    if agree and _fits(book, used - matched.keys(), options):
        return {**matched, **skipped}
    if (line := _in_line(matched, {*book, *used}, options)) and not any(map(means_no_answer, book.values())):
        return {**line, **skipped}
    example = min(used - matched.keys() or matched)
    raise InputError(
        f"its labels ({_shown(book)}) do not fit the options ({options}), so it is "
        f'unclear what {example} means; say so, as in codes.COLUMN = {{{example} = "LABEL"}}, or with '
        "missing. To go by the numbers, give the codes of the first option and the last, as in "
        'coded = "5-1"'
    )


def _matched(book: Book, options: Options) -> dict[str, int]:
    """Points in between may be labelled with numbers, which count the file's way. Words outweigh them."""
    matched = {code: own for code, label in book.items() if (own := _option(label, options)) is not None}
    worded = {code: own for code, own in matched.items() if number_in(book[code]) is None}
    return worded if len(worded) > 1 else matched


def _option(label: str, options: Options) -> int | None:
    if (code := options.of_label(label)) is not None:
        return code
    if (number := number_in(label)) is not None:
        return options.coding.get(number)
    in_any_order = unique([(_sorted_words(own), code) for own, code in options.labels.items()])
    return in_any_order.get(_sorted_words(number_and_label(words(label))[1]))


def _sorted_words(text: str) -> str:
    return " ".join(sorted(text.split()))


def _fits(book: Book, unmatched: Collection[str], options: Options) -> bool:
    """Whether the codes can be the instrument's, under labels in other words."""
    numbers = {code: number_in(code) for code in book}
    if any(means_no_answer(book.get(code, "")) for code in unmatched):
        return False
    # A label just beyond either end shows a scale that is longer, or that counts from elsewhere.
    if {min(options.codes) - 1, max(options.codes) + 1} & set(numbers.values()):
        return False
    ends = [number for number in numbers.values() if number in options.coding]
    if len(ends) > 1 and min(ends) == min(options.codes) and max(ends) < max(options.codes):
        return False  # a shorter scale
    label_of = {code: set(label.split()) for label, code in options.labels.items()}
    turned = dict(zip(sorted(options.codes), sorted(options.codes, reverse=True), strict=True))
    straight = mirrored = 0
    for code, number in numbers.items():
        if number in options.coding:
            own, option = set(words(book[code]).split()), options.coding[number]
            straight += len(own & label_of.get(option, set()))
            mirrored += len(own & label_of.get(turned[option], set()))
    return straight >= mirrored


def _in_line(matched: dict[str, int], cells: Collection[str], options: Options) -> dict[str, int] | None:
    """If two labels or more show a rating's codes to be shifted or turned round, the others follow."""
    numbers = {cell: number for cell in cells if (number := number_in(cell)) is not None}
    if len(matched) < 2 or not options.item.is_scored or len(numbers) < len(cells):
        return None
    ends = {min(options.codes), max(options.codes)}
    for sign in (1, -1):
        offsets = {own - sign * numbers[code] for code, own in matched.items()}
        line = {cell: sign * number + min(offsets) for cell, number in numbers.items()}
        if len(offsets) == 1 and ends <= set(line.values()) <= set(options.codes):
            return {cell: int(code) for cell, code in line.items()}
    return None


def _shown(book: Book) -> str:
    return listing((f"{code} = {label}" for code, label in book.items()), 7)
