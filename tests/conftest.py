import os
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # Parallel workers share it, so that the sandbox is simulated once.
        base = tmp_path_factory.getbasetemp()
        patch.setenv("WXLENS_CACHE", str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"))
        # No test may reach a public archive. Those of the archives name a mirror on loopback.
        patch.setenv("WXLENS_MIRROR", "invalid")
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of real forecasts and observations, which is not part of the repository."""
    if not (SHARED / "data").is_dir():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("the real data is not in ../shared/data")
    return SHARED / "data"


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command line in a scratch folder and gives its output. Any other exit status fails the test."""
    from typer.testing import CliRunner

    from wxlens.cli import app

    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run
