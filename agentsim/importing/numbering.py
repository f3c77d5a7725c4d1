"""Noticing a file that numbers its options otherwise than the instrument does, as from 0 and not from 1."""

from collections import Counter
from collections.abc import Mapping, Sequence

from agentsim.errors import InputError
from agentsim.importing.cells import Answers, Options, number_in
from agentsim.importing.options import ImportOptions
from agentsim.importing.sheet import Column
from agentsim.util.tables.labelled import means_no_answer

# One item is judged apart from the others only if so many answers lack the option at the other end.
_FEWEST_ANSWERS, _LEAST_SHARE = 50, 0.05


def check_numbering(columns: Sequence[tuple[Options, Column]], settings: ImportOptions) -> None:
    """Calling the odd code missing would leave every other answer wrong by one, so that is no way out."""
    missing = set(map(number_in, settings.missing))
    groups: dict[range, dict[str, Counter[float]]] = {}
    for options, column in columns:
        if not options.codes or options.is_recounted:
            continue
        _check_ends(options, column)
        # A file may count the missing options in with the others.
        for own in {options.codes, (*options.codes, *options.declined.values())}:
            codes = range(min(own), max(own) + 1)
            if len(codes) == len(own):
                groups.setdefault(codes, {})[options.item.id] = _numbers(column)
    for codes, items in groups.items():
        for first in {0, 1} - {codes[0]}:
            other = range(first, first + len(codes))
            if _strays(sum(items.values(), Counter()), codes, other, missing):
                raise _unclear("the answers", codes, other)
            for name, counts in items.items():
                strays = _strays(counts, codes, other, missing)
                if counts.total() >= _FEWEST_ANSWERS and strays >= _LEAST_SHARE * counts.total():
                    raise _unclear(f"the answers to {name}", codes, other, name)


def check_one_numbering(
    answers: Mapping[int, Answers], options: Mapping[int, Options], by_number: list[int]
) -> None:
    """Where labels show one item's codes to be other than the instrument's, those of the next may be too."""

    def numbered(place: int) -> dict[float, float]:
        if options[place].is_recounted or not options[place].codes:
            return {}
        return dict(answers[place].numbered())

    # For each list of options that some labels renumber: the file's numbers, and that item.
    renumbered = {}
    for place, own in options.items():
        is_plain_rating = own.item.is_scored and not own.item.reverse
        if is_plain_rating and any(number != answer for number, answer in numbered(place).items()):
            renumbered[own.codes] = numbered(place).keys(), own.item.id
    for place in by_number:
        if options[place].codes not in renumbered:
            continue
        numbers, other = renumbered[options[place].codes]
        if numbered(place).keys() & numbers:
            raise InputError(
                f"the labels of item {other} show that the file has codes of its own, and no labels show "
                f"what those of item {options[place].item.id} mean; give the codes of the first option and "
                'the last, as in coded = "5-1", or label that column with codes'
            )


def _check_ends(options: Options, column: Column) -> None:
    """A table saved with labels has words at the ends and the file's own numbers in between."""
    cells, ends = set(column.cells), {min(options.codes), max(options.codes)}
    worded = {options.of_label(cell) for cell in cells if number_in(cell) is None} - {None}
    if worded == ends and len(options.codes) > 3 and len(ends & set(map(number_in, cells))) == 1:
        raise InputError(
            f"item {options.item.id} has words for its first and last option, and a number for one of them "
            'too, so the file may count otherwise; give the codes of those two, as in coded = "0-4"'
        )


def _numbers(column: Column) -> Counter[float]:
    """Without the codes that the file's own labels explain."""
    counts: Counter[float] = Counter()
    for cell, count in Counter(column.cells).items():
        if (number := number_in(cell)) is not None and not means_no_answer(column.book.get(cell, "")):
            counts[number] += count
    return counts


def _strays(counts: Counter[float], codes: range, other: range, missing: set[float | None]) -> int:
    """How many answers only the other numbering explains, if it explains them all."""
    if any(not _spans(other, number) and number not in missing for number in counts):
        return 0
    if any(_spans(codes, number) and not _spans(other, number) for number in counts):
        return 0
    return sum(
        count for number, count in counts.items() if _spans(other, number) and not _spans(codes, number)
    )


def _spans(codes: range, number: float) -> bool:
    return codes[0] <= number <= codes[-1]


def _unclear(what: str, codes: range, other: range, item: str | None = None) -> InputError:
    own, theirs = f"{codes[0]}-{codes[-1]}", f"{other[0]}-{other[-1]}"
    fix = f'set coded = "{theirs}"'
    if len(codes) == 2:  # files with 1 for yes and 2 for no are common
        fix += f' where {other[0]} means {codes[0]}, or "{other[1]}-{other[0]}" where it means {codes[1]}'
    if item:
        fix = f"give each code's meaning, as in codes.{item} = {{{other[0]} = {codes[0]}, ...}}"
    odd = next(number for number in other if number not in codes)
    return InputError(
        f"{what} seem to be coded {theirs}, and the instrument's options are {own}; if so, {fix}. "
        f'If {odd} really marks a missing answer, set both coded = "{own}" and missing = {odd}'
    )
