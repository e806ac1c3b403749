"""wxlens as it is installed: from a wheel or a git URL, with and without extras, and with a stranger's package."""

import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from synthetic import pick

EXAMPLES = Path(__file__).parents[2] / "examples"
WITH_EXTRAS = """
import torch, wxlens
from wxlens.modelling import Layout, wrap
layout = Layout(lat=[-45, 45], lon=[0, 120, 240], time_step="12h", inputs=["t2m"])
model, asked = wrap(torch.nn.Identity(), layout), ["rmse", {"sensitivity": {"lead": "12h"}}]
when = {"inits": "2024-01-01", "leads": ["0h", "12h"]}
wxlens.score(model, "sandbox.truth", **when, variables="t2m", metrics=asked, output="out")
"""


@pytest.fixture(scope="module")
def bare(installed_from, wheel):
    return installed_from(wheel)


def assert_demo_runs(environment):
    """Its sources are entries of a shipped catalog."""
    assert "demo (simulated data)" in environment.run("wxlens", "demo").stdout
    assert (environment.folder / "wxlens-output/demo/report.html").exists()


def test_from_a_wheel_without_extras(bare, wheel):
    code = "import importlib.util as u, wxlens; print(wxlens.__file__, u.find_spec('torch'), u.find_spec('dask'))"
    assert bare.run("python", "-c", code).stdout.split() == [str(bare.site / "wxlens/__init__.py"), "None", "None"]
    assert all((own / "py.typed").exists() for own in bare.site.glob("wxlens*") if own.suffix != ".dist-info")
    assert {own.name for own in (bare.site / "wxlens/examples").iterdir()} == {own.name for own in EXAMPLES.iterdir()}
    assert_demo_runs(bare)
    refusal = bare.run("wxlens", "demo", "models", status=2).stderr
    assert f"needs the extra 'models'. Run: pip install 'wxlens[models] @ {wheel}'" in refusal


def test_from_a_git_url_with_extras(installed_from, repository):
    full = installed_from(repository, "all")
    assert_demo_runs(full)
    full.run("python", "-c", WITH_EXTRAS)
    table = pd.read_csv(full.folder / "out/scores.csv")
    at_start, later = pick(table, "rmse")
    assert at_start == pytest.approx(0, abs=1e-4)
    assert later > 0.01
    assert "sensitivity" in set(table.metric)


def test_a_generated_package_installs_passes_its_tests_and_runs(bare):
    bare.run("wxlens", "plugins", "new", "my-plugins")
    bare.install("./my-plugins[test]")
    shutil.rmtree(bare.folder / "my-plugins/src")
    (metadata,) = bare.site.glob("my_plugins-*/METADATA")
    assert "Requires-Dist: wxlens" not in metadata.read_text("utf-8")
    assert "5 passed" in bare.run("python", "-m", "pytest", "my-plugins", "--basetemp=tested").stdout

    # One of those ran its experiment, which uses all four.
    output = bare.folder / "tested/test_the_experiment0"
    shares = pick(pd.read_csv(output / "scores.csv"), "my_plugins_large_errors", forecast="drift", region="global")
    # Its model's errors are normal with 0.5 √2 K, and so beyond 1.5 K over 3.4% of the area.
    assert shares == pytest.approx(0.034, abs=0.005)
    assert "(simulated data)" in (output / "my_plugins_ranking.txt").read_text("utf-8")


def test_missing_extras_are_listed_and_a_broken_package_costs_one_line(bare, tmp_path):
    (tmp_path / "broken_one.py").write_text("import a_missing_library")
    (info := tmp_path / "broken_package-1.2.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: broken-package\nVersion: 1.2\n")
    (info / "entry_points.txt").write_text("[wxlens]\nbroken = broken_one\n")
    done = bare.run("wxlens", "plugins", "list", PYTHONPATH=str(tmp_path))
    assert done.stderr == (
        "Warning: The plugin broken_one (broken-package 1.2) is broken and is skipped. "
        "ModuleNotFoundError: No module named 'a_missing_library'\n"
    )
    rows = {line.split()[0]: line.split() for line in done.stdout.splitlines() if line.strip()}
    assert [rows[name][-1] for name in ("sfno", "pangu", "ace", "sensitivity")] == ["models", "pangu", "ace", "models"]
    assert rows["prvs"][-4:-1] == ["distances_km", "wxlens_ensemble", "(wxlens"]


def test_completion_in_bash(bare):
    script = """
        eval "$(_WXLENS_COMPLETE=source_bash wxlens)"
        completer=$(complete -p wxlens | grep -o '_wxlens[a-z_]*')
        for line in "wxlens sc" "wxlens score -m spread_s" "wxlens demo cl"; do
            COMP_WORDS=($line) COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            $completer wxlens
            echo "${COMPREPLY[@]}"
        done
    """
    done = subprocess.run(
        ["bash", "-c", f"PATH={bare.bin}:$PATH\n{script}"], capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines() == ["score schema", "spread_skill", "climate"]
