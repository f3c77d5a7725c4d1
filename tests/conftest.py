import os
import subprocess
import sys
import tempfile

import pytest
from helpers import ROOT
from hypothesis import settings
from server import Server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Reference data from other people is not part of the repository. Tests that compare with it skip
# where it is absent.
REFERENCE = ROOT / os.environ.get("AGENTSIM_REFERENCE", "../shared")
_attempts = []


def _only_loopback(event, arguments):
    if event == "socket.getaddrinfo" or (event == "socket.connect" and isinstance(arguments[1], tuple)):
        host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0]
        if host not in ("127.0.0.1", b"127.0.0.1", None):
            _attempts.append(host)
            raise OSError(f"tests may not contact {host}")


sys.addaudithook(_only_loopback)


@pytest.fixture(autouse=True)
def no_hidden_traffic(monkeypatch):
    """Fails a test in which anything tried to leave the machine, even if it hid the error."""
    for name in list(os.environ):
        if name.endswith("_API_KEY") or name == "AGENTSIM_DATA":
            monkeypatch.delenv(name)
    _attempts.clear()
    yield
    assert not _attempts


@pytest.fixture(scope="session", autouse=True)
def own_temporary_folder(tmp_path_factory):
    """A run that is given no path is never deleted, so the tests keep theirs where pytest clears up."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_TMPDIR", tempfile.gettempdir())  # Ray's sockets need a short path
        folder = str(tmp_path_factory.mktemp("t"))
        patch.setenv("TMPDIR", folder)
        patch.setattr(tempfile, "tempdir", folder)
        yield


@pytest.fixture
def server():
    server = Server()
    yield server
    server.close()


@pytest.fixture(params=["openai-compatible", "litellm"])
def kind(request):
    return request.param


@pytest.fixture
def db(tmp_path):
    return tmp_path / "run.db"


@pytest.fixture
def reference(monkeypatch):
    if not (REFERENCE / "data").is_dir():
        pytest.skip("the reference data is not here; set AGENTSIM_REFERENCE to its folder")
    monkeypatch.setenv("AGENTSIM_DATA", str(REFERENCE / "data/upstream"))
    return REFERENCE


@pytest.fixture(scope="session")
def minilm():
    """The default embedder's files, fetched by another process since this one may not."""
    program = "from agentsim.analysis.embedding.minilm import minilm; minilm(['a'])"
    if subprocess.run([sys.executable, "-c", program], capture_output=True).returncode:
        pytest.skip("MiniLM is not cached, and could not be downloaded")
