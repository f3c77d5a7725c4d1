"""The UCI Adult data, from the 1994 US Current Population Survey, with its codes in words.

Becker and Kohavi (1996), doi:10.24432/C5XW20.
"""

import csv
from collections.abc import Iterator
from pathlib import Path

from agentsim.errors import InputError
from agentsim.util import limits
from agentsim.util.downloads import Download
from agentsim.util.files import read_text
from agentsim.util.tables import Table
from agentsim.util.tables.grid import Row

ADULT = Download(
    file="adult.data",
    url="https://archive.ics.uci.edu/ml/machine-learning-databases/adult/adult.data",
    sha256="5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
)
_WIDTH = 15
_PLACES = {
    "age": 0,
    "sex": 9,
    "education": 3,
    "marital_status": 5,
    "household_role": 7,
    "occupation": 6,
    "employer": 1,
    "hours_per_week": 12,
    "yearly_income": 14,
    "race": 8,
    "birthplace": 13,
    "weight": 2,
}
_WORDS = {
    "?": "",
    "Male": "male",
    "Female": "female",
    # education
    "Preschool": "no schooling past preschool",
    "1st-4th": "1st to 4th grade",
    "5th-6th": "5th or 6th grade",
    "7th-8th": "7th or 8th grade",
    "9th": "9th grade",
    "10th": "10th grade",
    "11th": "11th grade",
    "12th": "12th grade without a diploma",
    "HS-grad": "high school diploma",
    "Some-college": "some college",
    "Assoc-voc": "vocational associate degree",
    "Assoc-acdm": "academic associate degree",
    "Bachelors": "bachelor's degree",
    "Masters": "master's degree",
    "Prof-school": "professional degree",
    "Doctorate": "doctorate",
    # marital status
    "Never-married": "never married",
    "Married-civ-spouse": "married",
    "Married-AF-spouse": "married to a member of the armed forces",
    "Married-spouse-absent": "married but living apart",
    "Separated": "separated",
    "Divorced": "divorced",
    "Widowed": "widowed",
    # household role
    "Husband": "husband",
    "Wife": "wife",
    "Own-child": "child of the householder",
    "Other-relative": "relative of the householder",
    "Not-in-family": "not living with family",
    "Unmarried": "single head of a family",
    # occupation
    "Adm-clerical": "clerical worker",
    "Armed-Forces": "member of the armed forces",
    "Craft-repair": "craft or repair worker",
    "Exec-managerial": "manager",
    "Farming-fishing": "farm or fishery worker",
    "Handlers-cleaners": "handler or cleaner",
    "Machine-op-inspct": "machine operator or inspector",
    "Other-service": "service worker",
    "Priv-house-serv": "domestic worker",
    "Prof-specialty": "professional",
    "Protective-serv": "protective service worker",
    "Sales": "sales worker",
    "Tech-support": "technician",
    "Transport-moving": "transport worker",
    # employer
    "Private": "a private company",
    "Self-emp-not-inc": "self-employed",
    "Self-emp-inc": "own incorporated business",
    "Federal-gov": "the federal government",
    "State-gov": "a state government",
    "Local-gov": "a local government",
    "Without-pay": "unpaid work",
    "Never-worked": "never worked",
    # income
    "<=50K": "up to $50,000",
    ">50K": "over $50,000",
    # race
    "Amer-Indian-Eskimo": "American Indian or Alaska Native",
    "Asian-Pac-Islander": "Asian or Pacific Islander",
    "Other": "other",
    # birthplace: some names are cut short or misspelt in the file
    "United-States": "the United States",
    "Outlying-US(Guam-USVI-etc)": "a US territory",
    "Columbia": "Colombia",
    "Holand-Netherlands": "the Netherlands",
    "Hong": "Hong Kong",
    "South": "South Korea",
    "Trinadad&Tobago": "Trinidad and Tobago",
    "Philippines": "the Philippines",
    "Dominican-Republic": "the Dominican Republic",
    "El-Salvador": "El Salvador",
    "Puerto-Rico": "Puerto Rico",
}


def adult_table(path: Path) -> Table:
    def rows() -> Iterator[Row]:
        lines = read_text(path, limits.SETTINGS_BYTES).splitlines()
        for line, cells in enumerate(csv.reader(lines, skipinitialspace=True), 1):
            if len(cells) == _WIDTH:
                codes = (cells[place].rstrip(".") for place in _PLACES.values())
                yield line, [_WORDS.get(code, code) for code in codes]
            elif len(cells) > 1:
                raise InputError(f"line {line} does not have the {_WIDTH} columns of the UCI Adult data")

    return Table(list(_PLACES), rows())
