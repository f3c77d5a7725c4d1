"""A small real study, and a recording of it for machines without the model."""

from pathlib import Path

from agentsim.analysis import Result
from agentsim.errors import HubUnavailable, InputError
from agentsim.run import Run
from agentsim.store.reader import open_reader
from agentsim.study import Study
from agentsim.util.text import aligned

STUDY = Path(__file__).with_name("study.toml")
INSTRUMENT = Path(__file__).with_name("short-big-five.toml")
RECORDING = Path(__file__).with_name("recording.db")
_TITLES = {
    "facts": "facts: age, sex and occupation alone",
    "characters": "characters: with planted traits",
    "antialign": "antialign: those, told to be honest",
}
_OFFLINE = "`agentsim demo --recorded` (or `make replay`) replays a recording of this study with no model"


def run_demo(output: Path, recorded: bool) -> Run:
    if recorded:
        return Run(output) if _is_the_recording(output) else Run(RECORDING).replay(output)
    try:
        return Study.load(STUDY).run(output, progress=True)
    except (HubUnavailable, InputError) as error:
        raise type(error)(f"{error}. Meanwhile, {_OFFLINE}") from None


def _is_the_recording(path: Path) -> bool:
    if not path.is_file():
        return False
    with open_reader(path) as one, open_reader(RECORDING) as other:
        return one.conditions() == other.conditions()


def summary(run: Run) -> str:
    """Each persona's mean scores in each condition, what they show, and the run's status."""
    scores, personas = run.scores(), run.personas().drop_duplicates("persona").set_index("persona")
    scales = list(scores["scale"].unique())
    lines = ["Scores from 1 to 5 of synthetic respondents from the US workforce of 1994"]
    for condition, own in scores.groupby("condition", sort=False):
        means = own.pivot_table("mean", "persona", "scale", sort=False)[scales]
        who = [
            ", ".join(map(str, personas.loc[p, ["age", "sex", "occupation"]].dropna())) for p in means.index
        ]
        rows = [
            (name, *(f"{mean:.2f}" for mean in row)) for name, row in zip(who, means.to_numpy(), strict=True)
        ]
        overall = ("mean", *(f"{mean:.2f}" for mean in means.mean()))
        lines += ["", aligned([(_TITLES.get(str(condition), str(condition)), *scales), *rows, overall])]
    for name in ("verdict", "stability", "adherence"):
        result = run.analyze(name)
        lines += ["", str(Result(result.lead, question=result.question))]
    return "\n".join([*lines, "", str(run.status())])
