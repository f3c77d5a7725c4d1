"""Files that could be read wrongly in silence."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sheets import AGREE, ONE, TWO, attributes, values
from simulate import answers_from, table_of

from agentsim import InputError, Instrument, import_answers

ENDS = Instrument(name="ends", labels=[AGREE[0], "", "", "", AGREE[4]], items=[{"id": "t1"}])
KEYED = Instrument(
    name="keyed", labels=AGREE, items=[{"scale": "ab"[n % 2], "reverse": n > 7} for n in range(16)]
)


def labelled(path, columns, books):
    write = pyreadstat.write_sav if path.suffix == ".sav" else pyreadstat.write_dta
    write(pd.DataFrame(columns), path, variable_value_labels=books)
    return path


def book(labels, first=1):
    return {code: label for code, label in enumerate(labels, first) if label}


@pytest.mark.parametrize("suffix", ["sav", "dta"])
@pytest.mark.parametrize(
    ("instrument", "labels", "cells", "expected"),
    [
        (ENDS, book(AGREE[::-1]), [1, 2, 3, 4, 5], [5, 4, 3, 2, 1]),
        (ONE, book(["Agree strongly", "Agree", "Neither", "Disagree", "Disagree strongly"]), [1, 3], [5, 3]),
        (ONE, book([AGREE[4], "2", "3", "4", AGREE[0]]), [1, 2, 4, 5], [5, 4, 2, 1]),
        (ONE, book([AGREE[0], "1", "2", "3", AGREE[4]], 0), [0, 1, 3, 4], [1, 2, 4, 5]),
        (ONE, book(["1", "2", "3", "4", "5"], 7), [7, 10], [1, 4]),
        (ONE, book(ENDS.labels, 0), [1, 2, 3], [2, 3, 4]),
        (ONE, book([AGREE[0], "2", "3", "4", AGREE[4]], 11), [11, 12, 14], [1, 2, 4]),
        (ONE, book(AGREE) | {8: "Don't know", -9: "Refused"}, [2, 8, -9], [2, None, None]),
        (ONE, book(["nie", "selten", "mal", "oft", "immer"]) | {0: "IAP"}, [1, 0, 4], [1, None, 4]),
    ],
)
def test_one_reading_holds_for_a_labelled_column(read, tmp_path, suffix, instrument, labels, cells, expected):
    path = labelled(tmp_path / f"a.{suffix}", {"t1": cells}, {"t1": labels})
    assert values(read(path, instrument)) == expected


@pytest.mark.parametrize(
    ("labels", "option", "expected"),
    [
        (book(["Fully agree", "", "", "", "Fully disagree"]), {"coded": "5-1"}, [5, 4, 1]),
        (book([*AGREE[:2], *AGREE[3:], "Neither"]), {"codes": {"t1": {"5": "Neutral"}}}, [1, 2, 3]),
        (book([*AGREE[:2], *AGREE[3:], "Don't know"]), {"missing": 5}, [1, 2, None]),
        (book(["a", "b", "c", "d", "Don't know"]), {"missing": "Don't know", "coded": "1-5"}, [1, 2, None]),
    ],
)
def test_labels_that_do_not_fit_are_refused_until_an_option_settles_it(
    read, tmp_path, labels, option, expected
):
    path = labelled(tmp_path / "a.sav", {"t1": [1, 2, 5]}, {"t1": labels})
    with pytest.raises(InputError, match=f"item t1: its labels .* do not fit.*{next(iter(option))}"):
        read(path, ONE)
    assert values(read(path, ONE, **option)) == expected


@settings(max_examples=30)
@given(
    st.sampled_from([1, -1]),
    st.integers(0, 2),
    st.sets(st.integers(0, 4), min_size=2),
    st.lists(st.integers(0, 4), min_size=1, max_size=6),
)
def test_any_two_labels_settle_a_shifted_or_turned_column(tmp_path_factory, step, first, known, answers):
    codes, folder = list(range(first, first + 5))[::step], tmp_path_factory.mktemp("sav")
    labels = {code: AGREE[place] if place in known else f"Stufe {place}" for place, code in enumerate(codes)}
    path = labelled(folder / "a.sav", {"t1": [codes[place] for place in answers]}, {"t1": labels})
    assert values(import_answers(path, ONE, folder / "a.db")) == [place + 1 for place in answers]


def test_a_shorter_scale_in_other_words_is_refused(read, tmp_path):
    path = labelled(tmp_path / "a.sav", {"t1": [1, 4]}, {"t1": book([*AGREE[:2], "Mostly", "Wholly"])})
    with pytest.raises(InputError, match="do not fit"):
        read(path, ONE)


def test_words_at_the_ends_show_that_the_numbers_between_count_otherwise(read):
    table = "t1\nStrongly disagree\n1\n3\nStrongly agree\n"
    with pytest.raises(InputError, match="may count otherwise"):
        read(table, ENDS)
    assert values(read(table, ENDS, coded="0-4")) == [1, 2, 4, 5]


def test_an_unlabelled_column_beside_a_backward_one_is_unclear(read, tmp_path):
    path = labelled(tmp_path / "a.sav", {"i1": [1, 2], "i2": [1, 5]}, {"i1": book(AGREE[::-1])})
    with pytest.raises(InputError, match="no labels show what those of item i2 mean"):
        read(path, TWO)
    assert values(read(path, TWO, coded="5-1")) == [5, 5, 4, 1]


def test_labels_that_differ_only_in_their_marks(read, tmp_path):
    stars = Instrument(name="x", labels=["*", "**", "***"], items=[{}])
    assert values(read("i1\n**\n*\n", stars)) == [2, 1]
    assert values(read(labelled(tmp_path / "a.sav", {"i1": [2, 1]}, {"i1": book(stars.labels)}), stars)) == [
        2,
        1,
    ]


def test_a_labelled_attribute_is_all_words_or_all_numbers(read, tmp_path):
    columns = {"t1": [1, 2, 3], "age": [30, 89, 99], "left": [1, 4, 10], "town": [1, 2, 1]}
    books = {
        "age": {89: "89 or older", 99: "?"},
        "left": {1: "Left", 10: "Right"},
        "town": {1: "Ulm", 2: "Ys"},
    }
    assert attributes(read(labelled(tmp_path / "a.sav", columns, books), ONE)) == {
        "age": [30, 89, None],
        "left": [1, 4, 10],
        "town": ["Ulm", "Ys", "Ulm"],
    }


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1"])
@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_a_labelled_file_in_another_encoding_than_it_declares(read, tmp_path, suffix, encoding):
    path = labelled(tmp_path / f"a.{suffix}", {"job": ["cafX owner"], "t1": [4]}, {})
    path.write_bytes(path.read_bytes().replace(b"cafX", b"caf\xe9"))
    with pytest.raises(InputError, match="set encoding"):
        read(path, ONE)
    assert attributes(read(path, ONE, encoding=encoding)) == {"job": ["café owner"]}


@pytest.mark.parametrize("options", [{}, {"missing": 0}, {"missing": "0,9"}])
def test_a_file_coded_from_zero_is_recognised(read, options):
    with pytest.raises(InputError, match='seem to be coded 0-4.*set coded = "0-4"'):
        read("t1\n0\n1\n4\n", ONE, **options)


def test_coded_says_which_numbers_the_file_uses(read):
    assert values(read("t1\n0\n1.5\n4\nAgree\n9\n", ONE, coded="0-4", missing=9)) == [1, 2.5, 5, 4, None]
    assert values(read("t1\n0\n1\n4\n", ONE, coded="1-5", missing=0)) == [None, 1, 4]
    assert values(read("t1\n0\n1\n5\n", ONE, missing=0)) == [None, 1, 5]
    assert values(read("t1\n-2\n1\n", ONE, coded="-2 to 2")) == [1, 4]
    for options, message in [
        ({"coded": "0-4", "missing": 0}, "both in coded and in missing"),
        ({"coded": "0-6"}, "no item has that many"),
        ({"coded": "zero"}, "is no range"),
    ]:
        with pytest.raises(InputError, match=message):
            read("t1\n0\n", ONE, **options)


def test_counting_from_one_is_recognised_too_and_so_is_one_item_among_others(read):
    from_zero = Instrument(name="z", labels=AGREE, codes=range(5), items=[{"id": "t1"}])
    with pytest.raises(InputError, match="seem to be coded 1-5"):
        read("t1\n1\n5\n", from_zero, missing=5)
    table = pd.DataFrame({"i1": [1, 2, 3, 4, 5] * 12, "i2": [0, 1, 2, 3, 4] * 12})
    with pytest.raises(InputError, match="the answers to i2 seem to be coded 0-4"):
        read(table, TWO, missing=0)


def keyed_answers(seed=0):
    rng = np.random.default_rng(seed)
    return answers_from(rng.normal(size=(40, 2)), KEYED, rng)


def recoded(raw, places):
    turned = raw.copy()
    turned[..., places] = 6 - raw[..., places]
    return turned


@pytest.mark.parametrize(("places", "option"), [(slice(8, 16), True), (slice(9, 16, 2), "b")])
def test_items_that_were_already_recoded_are_noticed(read, places, option):
    raw = keyed_answers()
    table = table_of(recoded(raw, places))
    with pytest.raises(InputError, match=f'recoded already; if so, set recoded = "?{str(option).lower()}'):
        read(table, KEYED)
    assert values(read(table, KEYED, recoded=option)) == raw.ravel().tolist()
    assert values(read(table, KEYED, recoded=False)) != values(read(table_of(raw), KEYED))


def test_a_habit_of_agreeing_is_not_taken_for_recoding(read):
    rng = np.random.default_rng(0)
    answers = np.clip(np.round(rng.normal(3, 0.7, (200, 1, 1)) + rng.normal(0, 0.7, (200, 1, 16))), 1, 5)
    assert values(read(table_of(answers), KEYED)) == answers.ravel().tolist()


def test_labels_that_were_turned_with_their_codes_are_not_turned_again(read, tmp_path):
    own = Instrument(name="x", labels=AGREE, items=[{"scale": "s"}, {"scale": "s", "reverse": True}])
    path = labelled(tmp_path / "a.sav", {"i1": [5], "i2": [5]}, {"i1": book(AGREE), "i2": book(AGREE[::-1])})
    assert values(read(path, own, recoded=True)) == [5, 1]


def test_missing_codes_blank_only_what_cannot_be_real(read, caplog):
    table = "t1,school,age,pay,town,mood\n8,8,-99,999,-99,-1\n9,9,40,30,Ulm,-3\n2,12,999,20,Ys,2\n"
    run = read(table, ONE, missing="8,9,-99,999,-1")
    assert values(run) == [None, None, 2] and "may be real in school, mood" in caplog.text
    assert attributes(run) == {
        "school": [8, 9, 12],
        "mood": [-1, -3, 2],
        "age": [None, 40, None],
        "pay": [None, 30, 20],
        "town": [None, "Ulm", "Ys"],
    }


def test_a_missing_code_of_short_items_is_an_answer_to_a_long_one(read):
    own = Instrument(name="x", labels=AGREE, items=[{}, {"labels": list(range(11))}])
    assert values(read("i1,i2\n9,9\n", own, missing=9)) == [None, 9]
    assert values(read("i1,i2\n9,9\n", own, missing=9, codes={"i2": {"9": ""}})) == [None, None]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_ticked_options_are_no_decimals(read, delimiter):
    table = pd.DataFrame({"t1": [1, 2, 3], "pets": ["2,10", "2", "2,1"]}).to_csv(index=False, sep=delimiter)
    assert attributes(read(table, ONE)) == {"pets": ["2,10", "2", "2,1"]}
    assert attributes(read(table, ONE, decimal=",")) == {"pets": [2.1, 2, 2.1]}


def test_two_ticks_are_no_average(read):
    with pytest.raises(InputError, match="'2,4' may be two ticked options"):
        read('t1,age\n"2,4",30\n', ONE)
    assert values(read("t1;age\n2,4;30\n", ONE)) == [2.4]
    with pytest.raises(InputError, match="unordered options have no average"):
        read("i1\n1.5\n", Instrument(name="x", labels=AGREE, items=[{"kind": "choice"}]))


def test_years_of_birth_are_no_ages(read, caplog):
    assert attributes(read("t1,age\n1,61\n1,1994\n1,22\n1,-1\n", ONE)) == {"age": [61, None, 22, None]}
    assert "1994 on line 3" in caplog.text
    with pytest.raises(InputError, match="most of the column 'age' holds no ages"):
        read("t1,age\n1,1961\n1,1994\n", ONE)


def test_an_item_may_have_the_name_of_a_role_or_an_attribute(read):
    own = Instrument(name="x", labels=AGREE, items=[{"id": name} for name in ("sex", "id", "item", "value")])
    assert values(read("sex,id,item,value\n1,2,3,4\n", own)) == [1, 2, 3, 4]


@pytest.mark.parametrize("name", ["hsq", "rse", "sd3"])
def test_real_answers_pass_and_are_noticed_once_recoded(read, reference, name):
    own = Instrument.load(reference / f"data/human/scales/{name}.toml")
    table = pd.read_csv(reference / f"data/human/scales/{name}.csv", index_col="id")
    np.testing.assert_array_equal(read(table, own).answers().value, table.to_numpy().ravel())
    turned = {item.id: len(own.labels) + 1 - table[item.id] for item in own.items if item.reverse}
    with pytest.raises(InputError, match="recoded already"):
        read(table.assign(**turned), own)


def test_an_accent_that_is_stored_apart_makes_no_second_group(read):
    run = read(pd.DataFrame({"t1": [1, 2], "town": ["Zürich", "Zu\u0308rich"]}), ENDS)
    assert run.personas().town.tolist() == ["Zürich", "Zürich"]
