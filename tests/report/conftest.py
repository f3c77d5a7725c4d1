import pytest
from reported import QUICK, collect


@pytest.fixture(scope="package")
def run(tmp_path_factory):
    return collect(tmp_path_factory.mktemp("run") / "run.db")


@pytest.fixture(scope="package")
def page(run):
    run.report(run.path.with_suffix(".html"), **QUICK)
    return run.path.with_suffix(".html")
