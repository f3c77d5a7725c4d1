"""Compute the built-in census tables from the UCI Adult data: python scripts/build_census.py

Each table's conditions appear together in an earlier table. That keeps every table's own cross
frequencies, and so every marginal, exactly as they are in the weighted data.
"""

import csv
import sys
from collections import Counter
from pathlib import Path

from agentsim.personas.adult import ADULT, adult_table
from agentsim.personas.census import BUILT_IN

# Narrow where schooling and marriage change fast.
BANDS = [(17, 17), (18, 19), (20, 21), (22, 24), (25, 29), (30, 39), (40, 49), (50, 59), (60, 69), (70, 90)]
TABLES = [
    ("age", "sex"),
    ("age", "sex", "education"),
    ("age", "sex", "education", "marital_status"),
    ("age", "sex", "marital_status", "household_role"),
    ("age", "sex", "education", "occupation"),
    ("sex", "occupation", "employer"),
    ("age", "sex", "hours_per_week"),
    ("age", "sex", "education", "marital_status", "yearly_income"),
    ("sex", "education", "race"),
    ("education", "race", "birthplace"),
]


def band(age: str) -> str:
    return next(f"{low}-{high}" for low, high in BANDS if low <= int(age) <= high)


def build(folder: Path) -> None:
    table = adult_table(ADULT.fetch())
    people = [dict(zip(table.columns, cells, strict=True)) for _, cells in table.rows]
    banded = [person | {"age": band(person["age"])} for person in people]
    for number, columns in enumerate(TABLES, 1):
        weights: Counter[tuple[str, ...]] = Counter()
        for person in people if number == 1 else banded:
            weights[tuple(person[name] for name in columns)] += int(person["weight"])
        with (folder / f"{number:02}_{columns[-1]}.csv").open("w", newline="") as file:
            rows = [(*group, weight) for group, weight in sorted(weights.items())]
            csv.writer(file, lineterminator="\n").writerows([(*columns, "weight"), *rows])


if __name__ == "__main__":
    build(Path(sys.argv[1]) if sys.argv[1:] else BUILT_IN)
