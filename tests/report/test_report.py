import re

import numpy as np
import pytest
from experiments import SEVEN, imported
from helpers import cli
from reported import MARKUP, QUICK, report_of, section, unexplained, words
from simulate import answers_from, factor_instrument, run_of, table_of

from agentsim import InputError
from agentsim.analysis import Result, analysis
from agentsim.analysis.registry import BUILT_IN


@analysis
def breaks(run):
    """Always fails."""
    raise KeyError("on purpose")


@analysis
def draws_badly(run):
    """Has a finding, and a figure that fails."""
    return Result(["All is well."], figures={"nothing": lambda: 1 / 0})


def test_the_page_says_what_applied_what_did_not_and_what_failed(page):
    text = page.read_text()
    absent = section(text, "not-run")
    assert f"{absent.count('<li')} checks were not made" in words(section(text, "summary"))
    assert "among them the comparison with people's answers" in words(section(text, "summary"))
    assert "<code>fidelity</code> needs" in absent and "<code>breaks</code> failed: KeyError" in absent
    assert text.count("</code> failed") == 1 and MARKUP not in text
    assert "All is well." in text and "The figure nothing failed: ZeroDivisionError" in text


def test_the_first_screen_has_each_conditions_verdict_and_checks(db):
    rng, own = np.random.default_rng(0), factor_instrument()
    noises = {"calm": 0.55, "calm: again": 0.55, "wild": 30}
    traits = rng.normal(0, 0.6, size=(60, 3))
    tables = [table_of(answers_from(traits, own, rng, 4, noise), name) for name, noise in noises.items()]
    run = run_of(db, own, *tables)
    text = report_of(run)

    cards = [
        words(card) for card in section(text, "summary").split('<div class="glance">')[0].split("<h2>")[1:]
    ]
    assert len(cards) == 2 and "Plausible calm, calm: again:" in cards[0] and "Noise wild:" in cards[1]
    advice = run.analyze("verdict").tables["verdict"].iloc[-1]
    assert f"Use for {advice.use_for} Not for" in cards[1]
    signs = {"passes": "pass", "fails": "fail", "unclear": "unclear"}
    row = section(text, "summary").split('href="#analysis-stability"')[1].split("</tr>")[0]
    outcomes = [signs[label] for label in re.findall('aria-label="(.*?)"', row)]
    assert outcomes == [verdict.outcome for verdict in run.analyze("stability").verdicts]
    assert outcomes[0] == "pass" and outcomes[2] == "fail"
    assert "This check passes for calm, calm: again; it fails for wild." in text


@pytest.fixture(scope="module")
def fullest(tmp_path_factory):
    """The report of an imported run to which most built-in analyses apply."""
    folder, rng = tmp_path_factory.mktemp("full"), np.random.default_rng(1)
    own = factor_instrument()
    traits = rng.normal(0, 0.7, size=(80, 3))
    about = {"age": rng.integers(18, 80, 80), "sex": rng.choice(["male", "female"], 80)}
    tables = []
    for name, length in (("no persona depth", 1), ("rich", 30)):
        values = answers_from(traits, own, rng, 10)
        values[:5, :, 0] = np.nan
        profiles = [f"Aged {age}, number {n}. " * length for n, age in enumerate(about["age"])]
        tables.append(table_of(values, name, profile=profiles, target_f0=traits[:, 0], **about))
    run = run_of(folder / "run.db", own, *tables)
    people = table_of(answers_from(traits, own, rng), **about)
    people["id"] = [name if n < 40 else f"other{n}" for n, name in enumerate(people.id)]
    human = run_of(folder / "people.db", own, people).path
    options = QUICK | {"pci": QUICK["pci"] | {"fields": "age"}}
    return report_of(run, human=human, curves={"baseline": human}, scaling={"baseline": human}, **options)


def test_every_column_table_and_figure_is_explained(fullest, page):
    # These need runs of their own design, so their own tests look at their sections.
    apart = {"accuracy", "calibrate", "deliberation", "effects", "invariance"}
    assert all(f'<section id="analysis-{name}">' in fullest for name in BUILT_IN.keys() - apart)
    assert unexplained(fullest) == unexplained(page.read_text()) == []
    pci = words(section(fullest, "analysis-pci"))
    assert "Persona-Conditioned Informativeness" in pci and "doi:10.1145/3799682.3840062" in pci


def test_a_column_has_one_number_format(fullest):
    columns = 0
    for body in re.findall(r'(?s)class="data sortable">.*?<tbody>(.*?)</tbody>', fullest):
        rows = [re.findall(r"<td class=n>([^<\n]*)", row) for row in body.split("<tr>")[1:]]
        for cells in zip(*rows, strict=True):
            assert len({len(cell.partition(".")[2]) for cell in cells if cell and "inf" not in cell}) <= 1
            columns += 1
    assert columns > 200


def test_imported_respondents_are_not_called_personas(fullest, db):
    own = factor_instrument()
    rng = np.random.default_rng(2)
    people = report_of(run_of(db, own, table_of(answers_from(rng.normal(0, 0.6, (100, 3)), own, rng))))
    for text in (words(people), words(fullest)):
        for name in (
            "no persona depth",
            "Persona-Conditioned",
            "When Persona Simulations",
            "Persona Profile",
        ):
            text = text.replace(name, "")
        assert re.findall(r"(?i).{30}\bpersonas?\b(?! = )", text) == []
    assert "no persona depth" in words(section(fullest, "summary"))
    assert "people's answers" not in words(section(people, "summary"))
    assert "real people" not in words(section(people, "summary"))


def test_the_methods_record(run, tmp_path):
    vectors = tmp_path / "vectors.npy"
    np.save(vectors, np.random.default_rng(0).normal(size=(31, 4)))
    options = [
        "--set",
        f"pci.embedder={vectors}",
        "--set",
        "pci.keep=0.2",
        "--set",
        f"recovery.embedder={vectors}",
    ]
    assert cli("report", run.path, "-o", tmp_path / "methods.md", *options).returncode == 0
    text = (tmp_path / "methods.md").read_text()
    for fact in (
        "Synthetic",
        "reported itself as mock-1",
        "temperature = 0.7",
        "n = 3",
        "options reversed",
        "18 unreadable",
        "agentsim 0.",
        "[THE PROFILE]\n\nThat is who you are.",
        "Cost: unknown",
        "## Condition: \\</script",
        "keep = 0.2; embedder = your matrix; permutations = 999",
        "doi:10.1145/3799682.3840062",
        "**Not made:** fidelity needs",
    ):
        assert fact in text
    assert str(tmp_path) not in text


def test_a_long_report_shows_progress_and_its_second_process_changes_no_result(db, capsys):
    rng, own = np.random.default_rng(3), factor_instrument()
    traits, profiles = rng.normal(0, 0.7, (60, 3)), [f"Person {n}" for n in range(60)]
    tables = [table_of(answers_from(traits, own, rng), "large", profile=profiles)]
    tables += [table_of(answers_from(traits[:2], own, rng), f"small {n}") for n in range(9)]
    run = run_of(db, own, *tables)
    options = QUICK["recovery"] | {"embedder": traits + 1}
    text = report_of(run, pci={"embedder": traits + 1}, recovery=options)
    assert re.search(r"Analyses: (\d+) of \1\n", capsys.readouterr().err)
    evidence = run.analyze("recovery", **options).verdicts[0].evidence.replace("persona", "respondent")
    assert evidence in words(section(text, "analysis-recovery")) and "<svg" in section(
        text, "analysis-recovery"
    )
    assert text.index('id="analysis-recovery"') < text.index('id="analysis-profile"')

    text = report_of(run, pci={"embedder": traits + 1}, recovery=options | {"keep": 0.1})
    assert "<code>recovery</code> needs a cohort larger" in text


def test_options_are_checked_before_any_work(run, tmp_path):
    with pytest.raises(InputError, match="pci: unknown key 'kep'"):
        run.report(tmp_path / "out.html", pci={"kep": 1})
    assert cli("report", run.path, "-o", tmp_path / "out.pdf").returncode == 2
    assert not list(tmp_path.iterdir())


def test_the_first_screen_of_an_experiment_draws_its_clearest_effects(db):
    rng = np.random.default_rng(4)
    factors = {"frame": ["gain", "loss"], "town": [f"town{n}" for n in range(22)]}
    dealt = {name: rng.choice(levels, 400) for name, levels in factors.items()}
    items = [{"id": name, "text": "{{ factors.frame }} {{ factors.town }}"} for name in ("flat", "moved")]
    answers = {"flat": rng.integers(1, 5, 400), "moved": rng.integers(1, 5, 400) + (dealt["frame"] == "loss")}
    text = report_of(imported(db, {"factors": factors, "labels": SEVEN, "items": items}, **dealt, **answers))

    (figure,) = re.findall(r"(?s)<figure.*?</figure>", section(text, "summary"))
    drawn = set(words(figure).split())
    assert {"moved", "gain", "loss"} <= drawn and not {"flat", "town0"} & drawn
    assert "town0" in words(section(text, "analysis-effects"))
    assert "at a glance" not in section(text, "analysis-effects")


def test_people_may_be_named_by_set_as_they_are_for_one_analysis(run, tmp_path):
    done = cli("report", run.path, "-o", tmp_path / "out.html", "--set", "human=absent.db")
    assert done.returncode == 2 and "there is no run file absent.db" in done.stderr
