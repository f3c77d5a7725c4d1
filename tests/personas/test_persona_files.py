import csv
import io
import os

import openpyxl
import pandas as pd
import pytest
from helpers import cli, population
from hypothesis import given
from hypothesis import strategies as st

from agentsim import InputError, Persona

CLEAN = 'id,profile,age,sex,income\n007,"Cooks, sings; says ""hi"".",34,female,1234.5\nNA,"Two\nlines: café",61,male,\n'
EXPECTED = [
    {"persona": "007", "profile": 'Cooks, sings; says "hi".', "age": 34, "sex": "female", "income": 1234.5},
    {"persona": "NA", "profile": "Two\nlines: café", "age": 61, "sex": "male"},
]


def read(path, **options):
    table = population(source="file", path=path, **options).drop(columns=["condition", "profile_recipe"])
    return [row.dropna().to_dict() for _, row in table.iterrows()]


def saved(tmp_path, text, name="people.csv", encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return tmp_path / name


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("34,", "３４,").replace("Cooks, ", "Cooks,\xa0").replace("female", "ｆｅｍａｌｅ"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        "My personas, second draft\n,,,,\n\n" + CLEAN + ",,,,\n\n",
        CLEAN.replace("id,profile,age,sex,income", " ID , Profile,AGE,Gender,Income,,"),
        CLEAN.replace("female", "Woman")
        .replace(",male", ", M ")
        .replace(",34,", ",34.0,")
        .replace("male,\n", "male,N/A\n"),
        CLEAN.replace("1234.5", '"1,234.50"').replace("male,\n", "male\n"),
        'sep=;\nid;profile;age;sex;income\n007;"Cooks, sings; says ""hi"".";34;F;1.234,5\nNA;"Two\nlines: café";61;m;\n',
        'id\tprofile\tage\tsex\tincome\n007\tCooks, sings; says "hi".\t34\tf\t1234,5\nNA\t"Two\nlines: café"\t61\tman\t\n',
        "," + CLEAN.replace("\n007", "\n0,007").replace("\nNA", "\n1,NA"),
        CLEAN.replace("\nNA", "\nid,profile,age,sex,income\nNA"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    assert read(saved(tmp_path, text)) == EXPECTED


def test_every_format_gives_the_same_personas(tmp_path):
    frame = pd.DataFrame(EXPECTED).rename(columns={"persona": "id"})
    frame.to_parquet(tmp_path / "p.parquet")
    frame.to_json(tmp_path / "p.jsonl", orient="records", lines=True)
    book = openpyxl.Workbook()
    book.active.append(["Notes on the data"])
    sheet = book.create_sheet("People")
    for row in [
        ["A title"],
        [],
        list(frame.columns),
        *frame.astype(object).where(frame.notna(), None).values.tolist(),
    ]:
        sheet.append(row)
    sheet["A4"], sheet["A4"].number_format = 7, "000"
    book.save(tmp_path / "p.xlsx")
    for name in ("p.parquet", "p.jsonl", "p.xlsx"):
        assert read(tmp_path / name) == EXPECTED
    book.copy_worksheet(sheet)
    book.save(tmp_path / "p.xlsx")
    with pytest.raises(InputError, match="several sheets hold data"):
        read(tmp_path / "p.xlsx")
    assert read(tmp_path / "p.xlsx", sheet="People") == EXPECTED


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_can_be_set(tmp_path, encoding):
    path = saved(tmp_path, CLEAN, encoding=encoding)
    with pytest.raises(InputError, match=f'not UTF-8 text.*set encoding.*"{encoding}"'):
        read(path)
    assert read(path, encoding=encoding) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message", "option", "value"),
    [
        (
            "id;age;pay\na;30;1.234\n",
            "'1.234' in column 'pay' can be read as 1.234 or as 1234; set decimal",
            {"decimal": ","},
            1234,
        ),
        (
            "id,age,sex\na,30,2\n",
            "line 2 gives sex as the code '2'",
            {"codes": {"sex": {"2": "female"}}},
            "female",
        ),
        ("id,bio\na,Sings.\n", "no column 'profile' among id, bio", {"profile": "Bio"}, "Sings."),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(tmp_path, text, message, option, value):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, text))
    assert value in read(tmp_path / "people.csv", **option)[0].values()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("id,profile\n", "no rows under the header"),
        ("id,profile\na,Cooks, sings\n", "line 2 has a value under no column name"),
        ('id,profile\na,"Cooks\nb,Sings\n', "line 2 has a stray or unclosed quotation mark"),
        ("id,profile\na,Cooks\nExported on Monday\n", "line 3 has no profile"),
        ("id,profile\na,Cooks\n,Sings\n", "line 3 has no id"),
        ("id,profile\na,Cooks\na,Sings\n", "the id 'a' appears 2 times"),
        ("id,profile,Age,age\na,Cooks,3,4\n", "2 columns named 'age'"),
        pytest.param("id,profile\na," + "x" * 1_000_001, "over 1,000,000 characters", id="huge"),
    ],
)
def test_a_broken_file_gets_its_line_and_the_fix(tmp_path, text, message):
    with pytest.raises(InputError, match=f"people.csv: .*{message}"):
        read(saved(tmp_path, text))


TEXT = st.text(st.sampled_from(list("ab,;\t|\"' \n=é0")), min_size=1, max_size=12).map(str.strip).filter(bool)


@given(st.lists(TEXT, min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_any_text_survives_any_delimiter(tmp_path_factory, profiles, delimiter):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([("id", "profile"), *enumerate(profiles)])
    assert [
        row["profile"] for row in read(saved(tmp_path_factory.getbasetemp(), file.getvalue()))
    ] == profiles


def test_a_sample_of_rows_meets_where_and_grows_with_n(tmp_path):
    path = saved(tmp_path, "id,age\n" + "".join(f"p{n},{n}\n" for n in range(100)))
    few, many = (population(source="file", path=path, where={"age": "18-79"}, n=n) for n in (5, 30))
    assert set(few.persona) < set(many.persona) and many.age.between(18, 79).all() and many.age.max() > 48


def test_attributes_from_python_are_made_plain():
    row = pd.DataFrame({"Age": [34.0], "Gender": ["Woman"], "kids": pd.array([None], dtype="Int64")}).iloc[0]
    assert Persona(7, attributes=row.to_dict()) == Persona("7", age="34", sex="f")
    assert Persona("a", age="25-34").age is None


def test_a_folder_of_text_files(tmp_path):
    (tmp_path / "emma.txt").write_text("\ufeff---\r\nAge: 21\r\nsex: F\r\n---\r\nHandsome and clever.\r\n")
    (tmp_path / "pip.md").write_text("An orphan.")
    (tmp_path / "._pip.md").write_bytes(b"\0\5\xff")
    assert read(tmp_path) == [
        {"persona": "emma", "profile": "Handsome and clever.", "age": 21, "sex": "female"},
        {"persona": "pip", "profile": "An orphan."},
    ]


def test_an_exported_population_reads_back(tmp_path):
    saved(tmp_path, CLEAN.replace("Two", "- Two"))
    (tmp_path / "study.toml").write_text('personas = "people.csv"')
    assert cli("personas", tmp_path / "study.toml", "-o", tmp_path / "out.csv").stdout.startswith(
        "2 personas"
    )
    assert read(tmp_path / "out.csv") == read(tmp_path / "people.csv")
    assert not list(tmp_path.glob("*.db"))


NEMOTRON = {
    "persona": "Ana bakes.",
    "age": 30,
    "sex": "Female",
    "marital_status": "never_married",
    "zipcode": "02134",
    "hobbies_and_interests_list": "['Baking', \"Ana's garden\"]",
}


def test_nemotron_by_name_from_the_hubs_cache(server, tmp_path):
    repository = tmp_path / "hub/datasets--nvidia--Nemotron-Personas-USA"
    (shards := repository / "snapshots" / ("a" * 40) / "data").mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    (tmp_path / "study.toml").write_text(
        '[personas]\nsource = "nemotron"\ndataset = "nvidia/Nemotron-Personas-USA"\nprofile = ["persona", "marital_status", "hobbies_and_interests_list"]'
    )
    server.close()
    offline = os.environ | {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_ENDPOINT": server.root}
    results = []
    for shard in range(2):
        pd.DataFrame([{"uuid": f"u{shard}", **NEMOTRON}]).to_parquet(
            shards / f"train-0000{shard}-of-00002.parquet"
        )
        results.append(cli("personas", tmp_path / "study.toml", "-o", tmp_path / "out.csv", env=offline))
    assert [result.returncode for result in results] == [1, 0] and "CC BY 4.0" in results[1].stderr
    table = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert (table.persona.tolist(), table.zipcode[0], table.sex[0]) == (["u0", "u1"], "02134", "female")
    assert (
        table.profile[0]
        == "Persona: Ana bakes.\nMarital status: never married\nHobbies and interests list: Baking, Ana's garden"
    )


def test_the_real_nemotron_sample(reference):
    path = reference / "data/personas/nemotron_singapore_sample.csv"
    ours, theirs = population(source="nemotron", path=path), pd.read_csv(path)
    assert ours.persona.tolist() == theirs.uuid.tolist() and ours.age.tolist() == theirs.age.tolist()
    assert all(
        text.strip() in profile
        for text, profile in zip(theirs.cultural_background, ours.profile, strict=True)
    )
