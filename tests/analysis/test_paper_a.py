import json
import re

import numpy as np
import pandas as pd
import pytest
from aiohttp import web
from helpers import cli, instrument
from server import error
from simulate import answers_from, bfi44, factor_instrument, grounded, run_of, table_of

from agentsim import InputError, Persona, Study, import_answers
from agentsim.analysis import NotApplicable
from agentsim.stats import cfa, moran, pci
from agentsim.stats.inference import p_at_least
from agentsim.store.writer import locked

QUICK = {"permutations": 99, "sweep": False}


def test_grounding_is_claimed_at_the_nominal_rate_and_found_where_it_is(tmp_path):
    def tables(seed, strength):
        run, vectors = grounded(tmp_path / f"{seed}-{strength}.db", seed, strength, personas=80)
        return run.analyze("pci", embedder=vectors, **QUICK).tables

    null = [tables(seed, 0) for seed in range(40)]
    p = np.array([own["grounding"].p[0] for own in null])
    assert (p <= 0.05).sum() <= 5 and 0.35 < p.mean() < 0.65
    assert sum(own["items"].grounded.any() for own in null) <= 5
    assert all(tables(seed, 0.7)["grounding"].p[0] <= 0.01 for seed in range(5))


def test_pci_tables_are_the_kernels_and_the_cohort_starts_a_new_study(server, db, tmp_path):
    run, vectors = grounded(db, 1, 0.8)
    result = run.analyze("pci", embedder=vectors, k=30, keep=0.2, permutations=99)
    means = run.answers().pivot_table("value", "persona", "item", sort=False)
    expected = pd.Series(pci(means, vectors, 30).scores, means.index)
    tables = result.tables
    np.testing.assert_allclose(tables["personas"].set_index("persona").pci[expected.index], expected)
    assert tables["cohort"].persona.tolist() == expected.nlargest(30).index.tolist()
    assert tables["sweep"].k.tolist() == [30, 45, 60, 75, 90, 105] and tables["sweep"].spearman[
        0
    ] == pytest.approx(1)
    assert ((tables["local"].local_i > 0) == tables["local"].quadrant.isin(["high-high", "low-low"])).all()
    assert result.findings[0].startswith("Similar personas answer alike")
    result.save(tmp_path / "out", figures="png")
    for personas in (tables["cohort"], tmp_path / "out/pci_cohort.csv"):
        again = Study(instrument=instrument(), personas=personas, backend=server.backend()).population()
        assert again[["persona", "profile", "coin"]].equals(tables["cohort"][["persona", "profile", "coin"]])


def test_weak_items_subgroups_and_fields_are_found(db):
    rng = np.random.default_rng(0)
    vectors, kind = (
        rng.normal(size=(400, 2)),
        rng.choice(["usual", "contrary", "deaf"], 400, p=[0.8, 0.1, 0.1]),
    )
    sign = pd.Series(kind).map({"usual": 1, "contrary": -1, "deaf": 0}).to_numpy()
    traits = np.column_stack([sign * vectors[:, 0], sign * np.sign(vectors[:, 1]), rng.normal(size=400)])
    attributes = {
        "kind": kind,
        "wealth": vectors[:, 0],
        "town": np.where(vectors[:, 1] > 0, "north", "south"),
    }
    table = table_of(
        answers_from(traits, factor_instrument(), rng), profile=list(map(str, range(400))), **attributes
    )
    result = run_of(db, factor_instrument(), table).analyze(
        "pci", embedder=vectors, fields="wealth, town", by="kind", permutations=499
    )
    assert result.tables["items"].groupby("scale").grounded.mean().to_dict() == {"f0": 1, "f1": 1, "f2": 0}
    assert dict(result.tables["subgroups"][["group", "verdict"]].to_numpy()) == {
        "usual": "grounded",
        "contrary": "discordant",
        "deaf": "weak",
    }
    driven = result.tables["fields"].query("z > 6")
    assert set(zip(driven.field, driven.scale, strict=True)) == {("wealth", "f0"), ("town", "f1")}
    assert len(dict(result.figures)) == 3


def test_recovery_gives_the_papers_tables_beside_honest_nulls(db):
    run, vectors = grounded(db, 2, 0.9, personas=300)
    result = run.analyze("recovery", embedder=vectors, subsets=40, sweep_subsets=3, permutations=39)
    cohorts = result.tables["cohorts"]
    assert cohorts.cohort.tolist() == [
        "random",
        "response stability",
        *["PCI"] * 5,
        "shuffled profiles",
        "extreme responders",
    ]
    assert cohorts.k[2:7].tolist() == [150, 90, 120, 180, 210] and cohorts.fits.tolist()[::7] == [40, 39]
    means = run.answers().pivot_table("value", "persona", "item", sort=False)
    chosen = means.iloc[np.argsort(-pci(means, vectors).scores)[:30]]
    fit = cfa(chosen, {f"f{k}": list(means.columns[k::3]) for k in range(3)}, likelihood="wishart")
    assert cohorts.loc[2, ["chi2", "cfi", "rmsea"]].tolist() == pytest.approx(
        [fit.chi2, fit.cfi, fit.rmsea], abs=1e-4
    )
    assert result.tables["ioq"].PCI.tolist() == pytest.approx(list(fit.ioq.values()), abs=1e-4)
    assert (
        cohorts.variance_ratio[0] == pytest.approx(1, abs=0.1)
        and cohorts.variance_ratio[8] > cohorts.variance_ratio[2] > 1.3
    )
    whole = result.tables["shares"].query("keep == 1")
    assert len(whole) == 4 and whole.cfi.std() < 1e-6 and len(dict(result.figures)) == 2


def test_recovery_counts_the_factors_improved_beside_what_chance_gives(db):
    run, vectors = grounded(db, 2, 0.9, personas=300)
    result = run.analyze("recovery", embedder=vectors, subsets=60, sweep_subsets=0, permutations=19, keep=0.2)
    ioq = result.tables["ioq"].set_index("factor").select_dtypes("number")
    cohorts = result.tables["cohorts"].drop_duplicates("cohort").set_index("cohort")
    assert cohorts.median_ioq.to_dict() == pytest.approx(ioq.median().to_dict())
    for name in ("PCI", "response stability", "extreme responders"):
        assert cohorts.improved[name] == (ioq[name] > ioq.random).sum()
    random, extreme = cohorts.loc["random"], cohorts.loc["extreme responders"]
    assert random.improved == pytest.approx(1.5, abs=0.3)
    assert (random.improved_low, random.improved_high) == (0, 3)
    # One random cohort in eight or so improves all three factors too.
    assert extreme.improved == 3 and 0.05 < extreme.p_improved < 0.35
    assert (
        f"for 3 of 3 factors. By the same count a random cohort improves {random.improved:.1f}"
        in " ".join(result.findings)
    )


def test_recovery_samples_a_large_run_and_says_so(db):
    run, vectors = grounded(db, 2, 0.9, personas=300)
    options = {"subsets": 19, "sweep_subsets": 0, "permutations": 19, "keep": 0.2}
    result = run.analyze("recovery", embedder=vectors, personas=200, k=90, **options)
    assert result.tables["cohorts"].loc[2, ["n", "k"]].tolist() == [40, 60]
    assert "The cohorts come from a random 200 of the 300 personas." in result.findings


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_shuffles_of_a_graph_too_large_to_hold_are_the_same(monkeypatch, gaps):
    rng = np.random.default_rng(0)
    answers, vectors = (
        np.where(rng.random((60, 4)) < gaps, np.nan, rng.normal(size=(60, 4))),
        rng.normal(size=(60, 3)),
    )
    whole = moran.shuffles(moran.Deviations(answers), moran.Graph(vectors), 10, 1)
    monkeypatch.setattr(moran, "_BLOCK_CELLS", 800)
    np.testing.assert_allclose(
        np.hstack(moran.shuffles(moran.Deviations(answers), moran.Graph(vectors), 10, 1)),
        np.hstack(whole),
        atol=1e-12,
    )


def test_recovery_credits_profiles_only_where_they_matter(tmp_path):
    """Some personas follow the model and their vectors; the rest are alike, and follow another model."""

    def verdict(seed, is_grounded):
        rng = np.random.default_rng(seed)
        vectors = rng.normal(size=(200, 3))
        values = answers_from(vectors, factor_instrument(), rng)
        values[60:] = np.roll(values[60:].reshape(140, 1, 3, 4).swapaxes(2, 3).reshape(140, 1, 12), 1, 0)
        vectors = np.hstack([vectors, np.zeros((200, 1))])
        vectors[60:] = [0, 0, 0, 1]
        vectors = vectors if is_grounded else rng.permutation(vectors)
        table = table_of(values, profile=list(map(str, range(200))))
        options = {"subsets": 19, "sweep_subsets": 0, "permutations": 59, "keep": 0.25}
        return (
            run_of(tmp_path / f"{seed}.db", factor_instrument(), table)
            .analyze("recovery", embedder=vectors, **options)
            .findings[0]
        )

    assert verdict(0, True).startswith("The PCI cohort fits better because of its profiles")
    assert not any(verdict(seed, False).startswith("The PCI") for seed in range(1, 5))


def test_cfa_uses_the_instruments_model_or_the_users(db):
    run, _ = grounded(db, 1, 0.5)
    own = run.analyze("cfa")
    syntax = "\n".join(f"f{k} =~ " + " + ".join(f"i{n}" for n in range(k + 1, 13, 3)) for k in range(3))
    (typed,) = json.loads(cli("analyze", db, "cfa", "--set", f"model={syntax}", "--json").stdout)["tables"][
        "fit"
    ]
    assert (typed["chi2"], typed["df"]) == pytest.approx((own.tables["fit"].chi2[0], 51), abs=1e-3)
    assert run.analyze("cfa", common_factor=True).tables["fit"].df[0] == 50
    assert (
        own.tables["loadings"].loading.min() > 0.7
        and len(own.tables["factor_correlations"]) == 3
        and dict(own.figures)
    )


def test_cfa_names_constant_items_and_too_few_personas(tmp_path):
    rng = np.random.default_rng(0)
    values = answers_from(rng.normal(size=(80, 3)), factor_instrument(), rng)
    values[..., 4] = 3
    run = run_of(
        tmp_path / "a.db", factor_instrument(), table_of(values, "many"), table_of(values[:12], "few")
    )
    findings = " ".join(run.analyze("cfa").findings)
    assert (
        "same answer): i5" in findings
        and "few is left out: it needs more personas (12) than items (12)" in findings
    )


@pytest.fixture
def embedding_server(server):
    async def embeddings(request):
        texts = (await request.json())["input"]
        server.embedded.append(texts)
        if len(server.embedded) == 1:
            return error(429, headers={"Retry-After": "0"})
        data = [
            {"object": "embedding", "index": n, "embedding": [len(text), text.count("1"), 5.0]}
            for n, text in enumerate(texts)
        ]
        return web.json_response(
            {
                "object": "list",
                "model": "e",
                "data": data[::-1],
                "usage": {"prompt_tokens": 1, "total_tokens": 1},
            }
        )

    server.embedded, server.routes["/v1/embeddings"] = [], embeddings
    return {"model": "hosted_vllm/e", "api_base": server.url}


def test_embeddings_are_kept_in_the_run_unless_it_is_locked(server, embedding_server, db, tmp_path):
    run, _ = grounded(db, 1, 0.5, personas=30)
    with locked(db):
        first = run.analyze("pci", embedder=embedding_server, **QUICK).tables["personas"]
    run.analyze("pci", embedder=embedding_server, **QUICK)
    assert len(server.embedded) == 3
    server.close()
    replayed = run.replay(tmp_path / "new.db").analyze("pci", embedder=embedding_server, **QUICK)
    by_function = run.analyze(
        "pci", embedder=lambda texts: [[len(t), t.count("1"), 5] for t in texts], **QUICK
    )
    assert replayed.tables["personas"].equals(first)
    np.testing.assert_allclose(by_function.tables["personas"].pci, first.pci, atol=1e-5)


def test_a_long_embedding_shows_its_progress_and_a_stored_one_none(embedding_server, db, capsys):
    run, _ = grounded(db, 1, 0.5, personas=300)
    for lines in (["0 of 300", "300 of 300"], []):
        run.analyze("pci", embedder=embedding_server, **QUICK)
        assert re.findall(r"Embedding texts with .*: (.*)", capsys.readouterr().err) == lines


def test_single_precision_shuffles_give_the_same_p_values_even_with_ties(monkeypatch):
    rng = np.random.default_rng(0)
    deviations = moran.Deviations(rng.integers(0, 2, (500, 6)))
    graph = moran.Graph(np.eye(2)[np.arange(500) % 2])
    observed, single = deviations.on(graph).global_i, moran.shuffles(deviations, graph, 199, 1)
    monkeypatch.setattr(moran, "_MANY_PERSONAS", 501)
    double = moran.shuffles(deviations, graph, 199, 1)
    np.testing.assert_allclose(np.hstack(single), np.hstack(double), atol=1e-6)
    assert np.isclose(double.global_i, observed, rtol=0, atol=1e-12).any()
    assert (p_at_least(observed, single.global_i) == p_at_least(observed, double.global_i)).all()


def test_a_matrix_is_matched_by_id_or_by_order(db, tmp_path):
    run, vectors = grounded(db, 1, 0.5, personas=30)
    np.save(tmp_path / "e.npy", vectors)
    pd.DataFrame(vectors).assign(id=run.personas().persona).sample(frac=1, random_state=0).to_csv(
        tmp_path / "e.csv", index=False
    )
    results = [
        run.analyze("pci", embedder=e, **QUICK).tables["personas"].pci
        for e in (vectors, tmp_path / "e.npy", str(tmp_path / "e.csv"))
    ]
    np.testing.assert_allclose(results[1:], [results[0]] * 2, atol=1e-6)
    with pytest.raises(InputError, match="give 30 rows"):
        run.analyze("pci", embedder=vectors[:20])


def test_identical_profiles_cannot_be_grounded(db):
    table = table_of(np.random.default_rng(0).integers(1, 6, (20, 1, 12)), profile=["Same."] * 20)
    with pytest.raises(NotApplicable, match="profiles differ"):
        run_of(db, factor_instrument(), table).analyze("pci", embedder=lambda texts: [[1, 2]])


def test_minilm_reads_the_whole_profile(minilm, db):
    filler = "The morning was grey and the bus was late again. " * 70
    endings = [
        "She trains racehorses on a farm. ",
        "He breeds ponies at a stable. ",
        "They audit tax returns at a bank. ",
    ]
    texts = [*endings, *(filler + ending * 30 for ending in endings)]
    vectors = (
        grounded(db, 1, 0.5, personas=12)[0]
        .snapshot()
        .embed([Persona(n, text) for n, text in enumerate(texts)])
    )
    similar = vectors @ vectors.T
    assert similar[0, 1] > similar[0, 2] + 0.2 and 0.999 > similar[3, 4] > similar[3, 5]
    np.testing.assert_allclose(similar.diagonal(), 1, atol=1e-6)


def test_real_gpt_answers(reference, minilm, db):
    run = import_answers(
        reference / "data/llm/personachat_bfi44.csv", bfi44(reference), db, condition="model"
    )
    assert run.analyze("pci", **QUICK).tables["grounding"].personas.tolist() == [150, 150]
    assert len(run.analyze("recovery", subsets=19, permutations=19, sweep_subsets=0).tables["cohorts"]) > 0


def test_cfa_of_real_people_with_missing_answers(reference, db):
    people = pd.read_csv(reference / "data/human/ipip120_no_age.csv.gz", nrows=3000)
    result = import_answers(people, "ipip-neo-120", db).analyze("cfa")
    (fit,) = result.tables["fit"].itertuples()
    assert (fit.n, fit.df, fit.converged) == (3000, 6585, True)
    with_gaps = people.filter(regex=r"^i\d").isna().any(axis=1).sum()
    assert f"{with_gaps:,} of 3,000 respondents have gaps" in " ".join(result.findings)
    assert ((result.tables["loadings"].loading < 0) == result.tables["loadings"].reverse).all()
