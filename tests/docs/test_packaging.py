import tomllib

from helpers import ROOT


def test_the_wheel_has_every_package():
    """An editable install finds a package that a wheel would leave out."""
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {file.parent.relative_to(ROOT) for file in (ROOT / "agentsim").rglob("*.py")}
    assert {".".join(folder.parts) for folder in folders} <= set(listed)
