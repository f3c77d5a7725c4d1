"""Saving an analysis's files in a folder that may also hold its inputs."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from agentsim.analysis import Result
from agentsim.results.export import check_format
from agentsim.run import Run, check_is_not_made_from
from agentsim.util.files import new_file
from agentsim.util.inputs import check_is_no_input
from agentsim.util.settings import Keys


def save(result: Result, run: Run, options: Keys, folder: Path, figures: str, tables: str) -> None:
    """The files are written elsewhere first, since only then are all of their names known."""
    check_format(folder / f"*.{tables}")
    with TemporaryDirectory() as elsewhere:
        targets = {file: folder / file.name for file in result.save(elsewhere, figures, tables)}
        for target in targets.values():
            check_is_no_input(target, options, [Path()])
            check_is_not_made_from(run, target)
        for file, target in targets.items():
            with new_file(target) as draft:
                shutil.move(file, draft)
