"""Write the tests' oracles for weights and effects: simulated data, with what R makes of them.

python scripts/build_survey_oracles.py    # needs R with survey and jsonlite
"""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parents[1] / "tests/fixtures/oracles"


def conjoint(rng: np.random.Generator, people: int = 50, each: int = 6) -> pd.DataFrame:
    """No doctor lacks a degree, and a degree helps a clerk most, so that the two estimators differ."""
    rows, person = people * each, np.arange(people).repeat(each)
    job, sex = rng.choice(["clerk", "cook", "doctor"], rows), rng.choice(["f", "m"], rows)
    school = np.where(
        job == "doctor", rng.choice(["ba", "phd"], rows), rng.choice(["ba", "none", "phd"], rows)
    )
    taste = rng.normal(0, 1, people)[person]
    rating = 4 + (job == "doctor") - (school == "none") * (1 + (job == "clerk")) + taste * (1 + (sex == "m"))
    return pd.DataFrame(
        {
            "person": person,
            "job": job,
            "school": school,
            "sex": sex,
            "rating": (rating + rng.normal(0, 1, rows)).round(),
            "weight": rng.lognormal(0, 0.5, people).round(2)[person],
        }
    )


def poll(rng: np.random.Generator, people: int = 150) -> pd.DataFrame:
    """Two sittings of each respondent, with gaps. The answers go with the attributes and with the weight."""
    sex, region = rng.choice(["female", "male"], people), rng.choice(["east", "north", "west"], people)
    weight = rng.lognormal(0, 0.6, people).round(2)
    leaning = (sex == "male") + 0.7 * (region == "west") + np.log(weight) + rng.normal(0, 0.6, people)
    respondents = pd.DataFrame({"id": range(people), "sex": sex, "region": region, "weight": weight})
    table = pd.concat([respondents.assign(repeat=repeat) for repeat in range(2)], ignore_index=True)
    for item in ("i1", "i2"):
        answers = np.clip(np.round(1.3 + np.tile(leaning, 2) + rng.normal(0, 0.5, 2 * people)), 1, 3)
        table[item] = pd.Series(answers).where(rng.random(2 * people) > 0.2).astype("Int64")
    return table


def main() -> None:
    rng = np.random.default_rng(1)
    conjoint(rng).to_csv(FOLDER / "conjoint.csv", index=False)
    poll(rng).to_csv(FOLDER / "poll.csv", index=False)
    subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), FOLDER], check=True)


if __name__ == "__main__":
    main()
