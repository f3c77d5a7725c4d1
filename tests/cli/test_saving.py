"""`agentsim analyze -o` keeps the files that the run and the analysis were made from."""

import pytest
from helpers import instrument
from typer.testing import CliRunner

from agentsim import InputError, import_answers
from agentsim.cli.commands import app

ANSWERS = "sex,i1\n" + "female,1\nfemale,2\nmale,2\n" * 5
MARGINS = "attribute,value,share\nsex,female,0.5\nsex,male,0.5\n"


@pytest.mark.parametrize(
    ("answers", "margins"),
    [("frequencies_margins.csv", "margins.csv"), ("answers.csv", "frequencies_margins.csv")],
)
def test_an_input_with_the_name_of_an_output_is_kept(tmp_path, db, answers, margins):
    (tmp_path / answers).write_text(ANSWERS)
    (tmp_path / margins).write_text(MARGINS)
    import_answers(tmp_path / answers, instrument(1), db)
    command = ["analyze", str(db), "frequencies", "--set", f"margins={tmp_path / margins}", "-o"]
    with pytest.raises(InputError, match="frequencies_margins.csv is one of the inputs"):
        CliRunner().invoke(app, [*command, str(tmp_path)], catch_exceptions=False)
    assert {path.name for path in tmp_path.iterdir()} == {answers, margins, db.name}
    assert (tmp_path / answers).read_text() == ANSWERS and (tmp_path / margins).read_text() == MARGINS

    CliRunner().invoke(app, [*command, str(tmp_path / "out")], catch_exceptions=False)
    assert "female" in (tmp_path / "out/frequencies_margins.csv").read_text()
