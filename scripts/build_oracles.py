"""Write the tests' oracles: simulated answers, with what lavaan, psych and esda make of them.

python scripts/build_oracles.py    # needs R with lavaan, psych and jsonlite
"""

import json
import subprocess
from importlib.metadata import version
from pathlib import Path

import esda
import numpy as np
import pandas as pd
from libpysal.weights import W
from sklearn.neighbors import NearestNeighbors

FOLDER = Path(__file__).parents[1] / "tests/fixtures/oracles"


def factor_answers(rng: np.random.Generator, n: int, factors: int, each: int, style: float) -> pd.DataFrame:
    """Correlated factors, a response style, and a few cross-loadings so that the model misfits."""
    scores = rng.normal(size=(n, factors)) + 0.6 * rng.normal(size=(n, 1))
    loadings = np.repeat(np.eye(factors), each, axis=1) * rng.uniform(0.5, 0.9, factors * each)
    loadings[:, each - 1 :: each] *= -1
    loadings += rng.normal(0, 0.05, loadings.shape)
    values = 3 + scores @ loadings + style * rng.normal(size=(n, 1)) + rng.normal(0, 0.6, (n, factors * each))
    columns = [f"f{factor}_{item}" for factor in range(factors) for item in range(each)]
    return pd.DataFrame(values, columns=columns).round(2)


def tables_with_gaps(plain: pd.DataFrame, common: pd.DataFrame) -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(2)
    # Gaps that follow another answer, so that the complete rows are no fair sample.
    chances = np.where(plain[["f0_0"]] > 3, 0.25, 0.03) * (plain.columns != "f0_0")
    unpaired = plain.copy()
    unpaired.loc[:74, "f0_1"] = unpaired.loc[75:, "f1_1"] = np.nan

    groups = factor_answers(rng, 600, 3, 4, 0.4)
    names = np.repeat(["a", "b", "c"], [250, 200, 150])
    groups.loc[names == "b", "f0_1"] = 3 + 0.2 * (groups.f0_1 - 3) + rng.normal(0, 0.6, 600)
    groups.loc[names == "c", "f1_2"] += 0.8
    groups.loc[names == "b", ["f2_0", "f2_1", "f2_2", "f2_3"]] += [0.4, 0.4, 0.4, -0.4]
    has_gap = (rng.random(groups.shape) < 0.03) & (names != "a")[:, None]
    return {
        "gaps": plain.mask(rng.random(plain.shape) < chances),
        "common_gaps": common.mask(rng.random(common.shape) < 0.04),
        "unpaired": unpaired,
        "groups": groups.round(2).mask(has_gap).assign(group=names),
    }


def moran(rng: np.random.Generator) -> dict:
    """On a graph of mutual nearest neighbours, weighted by the cosine. Some personas have none."""
    vectors = rng.normal(size=(60, 4)).round(2)
    answers = (vectors @ rng.normal(size=(4, 3)) + rng.normal(size=(60, 3))).round(2)
    cases = []
    for k in (2, 30):
        distances, nearest = NearestNeighbors(n_neighbors=k, metric="cosine").fit(vectors).kneighbors()
        links = [
            {
                int(other): 1 - gap
                for other, gap in zip(own, gaps, strict=True)
                if row in nearest[other] and gap < 1
            }
            for row, (own, gaps) in enumerate(zip(nearest, distances, strict=True))
        ]
        neighbours = {row: list(own) for row, own in enumerate(links)}
        graph = W(
            neighbours, {row: list(own.values()) for row, own in enumerate(links)}, silence_warnings=True
        )
        local = [
            esda.Moran_Local(column, graph, permutations=0).Is.round(10).tolist() for column in answers.T
        ]
        overall = [esda.Moran(column, graph, permutations=0).I for column in answers.T]
        cases.append({"k": k, "islands": graph.islands, "local": local, "global": overall})
    return {"esda": version("esda"), "vectors": vectors.tolist(), "answers": answers.tolist(), "cases": cases}


def main() -> None:
    rng = np.random.default_rng(1)
    heywood = factor_answers(rng, 60, 3, 3, 0)
    heywood["f0_0"] = ((heywood.f0_1 - heywood.f0_2) / 2 + rng.normal(0, 0.15, 60)).round(2)
    tables = {"plain": factor_answers(rng, 150, 3, 4, 0), "common": factor_answers(rng, 150, 6, 3, 0.4)}
    tables |= tables_with_gaps(tables["plain"], tables["common"])
    FOLDER.mkdir(exist_ok=True)
    for name, table in (tables | {"heywood": heywood}).items():
        table.to_csv(FOLDER / f"{name}.csv", index=False)
    subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), FOLDER], check=True)
    (FOLDER / "esda.json").write_text(json.dumps(moran(rng)) + "\n")


if __name__ == "__main__":
    main()
