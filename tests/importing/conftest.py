import pytest

from agentsim import import_answers


@pytest.fixture
def read(tmp_path):
    """Imports text as a CSV file, a DataFrame, or the file at a path."""

    def run(table, instrument, **options):
        if isinstance(table, str):
            (tmp_path / "answers.csv").write_text(table)
            table = tmp_path / "answers.csv"
        return import_answers(table, instrument, tmp_path / f"{len(list(tmp_path.iterdir()))}.db", **options)

    return run
