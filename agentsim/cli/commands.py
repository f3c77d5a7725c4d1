"""The commands and their options."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import agentsim
from agentsim.cli.options import options_of
from agentsim.errors import RunStopped
from agentsim.util.text import printable

app = typer.Typer(
    help="LLM persona agents answer questionnaires, and you learn how far to trust the answers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, keys among them
    rich_markup_mode=None,
)

StudyFile = Annotated[Path, Argument(metavar="STUDY", help="A study file in TOML.")]
RunFile = Annotated[Path, Argument(metavar="RUN", help="A run file.")]
RetryMissing = Annotated[bool, Option("--retry-missing", help="Ask again for what is still missing.")]
SkipUnsupported = Annotated[
    bool,
    Option("--skip-unsupported", help="Leave out what a Qualtrics survey has that cannot be reproduced."),
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="An option; repeat it for more.")
]


def _show(result: object) -> None:
    print(printable(str(result)))


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise RunStopped("interrupted; run the same command again to resume") from None


@app.command()
def demo(
    output: Annotated[Path, Option("--output", "-o", help="The run file.")] = Path("demo.db"),
    recorded: Annotated[bool, Option("--recorded", help="Replay the shipped recording.")] = False,
) -> None:
    """Run a small real study on the embedded model, print its scores and write its report."""
    from agentsim.demo import run_demo, summary

    with _resumable():
        done = run_demo(output, recorded)
        _show(summary(done))
        report(done.path, output.with_suffix(".html"))


@app.command()
def plan(
    study: StudyFile,
    output: Annotated[Path | None, Option("--output", "-o", help="Plan what this run lacks.")] = None,
) -> None:
    """Show requests, tokens, cost and a sample prompt. Calls nothing."""
    _show(agentsim.Study.load(study).plan(output))


@app.command()
def personas(
    study: StudyFile,
    output: Annotated[Path, Option("--output", "-o", help="The table to write.")],
    run: Annotated[
        Path | None, Option(help="The run that keeps written and fetched profiles. [default: FILE.db]")
    ] = None,
    retry_missing: RetryMissing = False,
) -> None:
    """Build the population only, to read it before paying for a survey."""
    from agentsim.results.export import check_format, write_table
    from agentsim.util.inputs import check_is_no_input

    check_format(output)
    check_is_no_input(output, str(study), [Path()])
    # Nobody is asked anything, so a study may leave these out for now.
    loaded = agentsim.Study.load(study, instrument="open-big-five", backend="embedded")
    if run is None and loaded.population_is_costly:
        run = output.with_suffix(".db")
    with _resumable():
        population = loaded.population(run, retry_missing=retry_missing, progress=True)
    write_table([population], output)
    _show(f"{population['persona'].nunique():,} personas are in {output}.")
    if run:
        _show(f"To survey these very profiles without paying again: agentsim run {study} -o {run}")


@app.command()
def run(
    study: StudyFile,
    output: Annotated[Path, Option("--output", "-o", help="The run file to write or resume.")],
    retry_missing: RetryMissing = False,
    ray: Annotated[
        str | None, Option(metavar="[ADDRESS]", help="Host the backends on Ray: local, or a cluster.")
    ] = None,
    batch: Annotated[bool, Option("--batch", help="Use the provider's half-price batch API.")] = False,
    shard: Annotated[str | None, Option(metavar="I/N", help="Ask only this part of the personas.")] = None,
) -> None:
    """Collect answers. The same command again resumes."""
    with _resumable():
        loaded = agentsim.Study.load(study)
        done = loaded.run(
            output, retry_missing=retry_missing, progress=True, ray=ray, batch=batch, shard=shard
        )
    _show(done.status())


@app.command()
def merge(
    runs: Annotated[list[Path], Argument(help="The run files of the shards.")],
    output: Annotated[Path, Option("--output", "-o", help="The new run file.")],
    partial: Annotated[bool, Option("--partial", help="Go on even if some shards are absent.")] = False,
) -> None:
    """Join the run files of a study's shards."""
    _show(agentsim.merge(runs, output, partial).status())


@app.command()
def replay(run: RunFile, output: Annotated[Path, Option("--output", "-o", help="The new run file.")]) -> None:
    """Read a run's stored replies again into a new run, offline."""
    status = agentsim.open(run).replay(output).status()
    _show(status)
    raise typer.Exit(0 if status.complete else 1)


@app.command()
def status(run: RunFile) -> None:
    """Show progress, cost and missing answers by reason."""
    _show(agentsim.open(run).status())


@app.command()
def export(
    run: RunFile,
    file: Annotated[Path, Argument(help="The file to write.")],
    table: Annotated[
        str, Option(help="answers, scores, personas, probabilities, sheets, turns or replies.")
    ] = "answers",
    wide: Annotated[bool, Option("--wide", help="A column for each item or scale.")] = False,
) -> None:
    """Write a table as .csv, .tsv, .xlsx, .parquet, .jsonl, .sav or .dta."""
    agentsim.open(run).export(file, table, wide)


@app.command()
def report(
    run: RunFile,
    output: Annotated[Path, Option("--output", "-o", help="An .html page, or .md for the methods record.")],
    human: Annotated[Path | None, Option(help="A run of people's answers to compare with.")] = None,
    settings: Settings = None,
) -> None:
    """Write one page of every analysis that applies.

    Options go as --set ANALYSIS.KEY=VALUE, or for all of them as --set basis=expected.
    """
    # `analyze` takes human by --set, so users will try that here too.
    options: dict[str, Any] = {"human": human} | options_of(settings, "path")
    agentsim.open(run).report(output, **options)
    _show(f"The report is in {output}.")


@app.command("import")
def import_table(
    table: Annotated[Path, Argument(help="Answers: a column for each item, or item and value.")],
    instrument: Annotated[str, Option(help="A built-in name, a TOML file or a Qualtrics survey (.qsf).")],
    output: Annotated[Path, Option("--output", "-o", help="The new run file.")],
    settings: Settings = None,
    skip_unsupported: SkipUnsupported = False,
) -> None:
    """Make a run of answers collected elsewhere.

    Options for --set: id, repeat, condition, profile, prefix, missing, coded, recoded, partial, codes,
    drop, keep_identifying, exported, encoding, delimiter, decimal and sheet.
    """
    options = options_of(settings, "table", "instrument", "path")
    if skip_unsupported:
        options["skip_unsupported"] = True
    _show(agentsim.import_answers(table, instrument, output, **options).status())


@app.command()
def convert(
    survey: Annotated[Path, Argument(help="A Qualtrics survey (.qsf).")],
    output: Annotated[Path, Option("--output", "-o", help="The new instrument file (.toml).")],
    skip_unsupported: SkipUnsupported = False,
) -> None:
    """Write a Qualtrics survey as an instrument file that you can read and edit."""
    from agentsim.model.qualtrics.convert import convert, summary

    _show(f"{summary(convert(survey, output, skip_unsupported))}\nThe instrument is in {output}.")


def _analysis_help(context: typer.Context, is_wanted: bool) -> None:
    """Only here are the analyses imported, so that the help of the other commands stays instant."""
    if not is_wanted:
        return
    from agentsim.cli.catalogue import analysis_options

    _show(f"{context.get_help()}\n\n{analysis_options(context.obj or [])}")
    raise typer.Exit


@app.command(add_help_option=False)
def analyze(
    run: RunFile,
    name: Annotated[str, Argument(help="An analysis.")],
    settings: Settings = None,
    as_json: Annotated[
        bool, Option("--json", help="Print the findings, verdicts and whole tables as JSON.")
    ] = False,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A folder for the tables and figures.")
    ] = None,
    figures: Annotated[str, Option(help="svg, pdf or png.")] = "svg",
    tables: Annotated[str, Option(help="csv, tex, or any format of export.")] = "csv",
    _help: Annotated[
        bool,
        Option(
            "--help", callback=_analysis_help, is_eager=True, help="Show this, and each analysis's options."
        ),
    ] = False,
) -> None:
    """Run one analysis."""
    opened, options = agentsim.open(run), options_of(settings, "name")
    result = opened.analyze(name, **options)
    if output:
        from agentsim.cli.saving import save

        save(result, opened, options, output, figures, tables)
    _show(result.to_json() if as_json else result)


@app.command("list")
def list_names() -> None:
    """List the built-in instruments, prompts, backend presets and analyses."""
    from agentsim.cli.catalogue import catalogue

    _show(catalogue())
