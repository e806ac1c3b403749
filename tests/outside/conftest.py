"""Environments outside the checkout, made without the network."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]


def needed(name, extras, seen):
    """The installed distributions that one with these extras requires, itself among them."""
    found = distribution(name)
    if (key := (found.name, tuple(sorted(extras)))) not in seen:
        seen.add(key)
        yield found
        for requirement in map(Requirement, found.requires or ()):
            if not requirement.marker or any(requirement.marker.evaluate({"extra": own}) for own in ("", *extras)):
                yield from needed(requirement.name, requirement.extras, seen)


class Environment:
    """A venv with links to just what wxlens declares, so that pip needs no index and a forgotten dependency shows."""

    def __init__(self, folder, extras):
        venv.create(folder / "venv", symlinks=True)
        self.folder, self.bin = folder, folder / "venv/bin"
        self.site = Path(sysconfig.get_path("purelib", vars={"base": folder / "venv"}))
        seen = set()
        for name, own in {"wxlens": extras, "hatchling": (), "pip": (), "pytest": ()}.items():
            for each in needed(name, own, seen):
                tops = {line.partition("/")[0].partition(",")[0] for line in each.read_text("RECORD").splitlines()}
                for top in () if each.name == "wxlens" else tops - {"..", "__pycache__"}:
                    if not (self.site / top).is_symlink():
                        (self.site / top).symlink_to(each.locate_file(top))

    def run(self, program, *words, status=0, **variables):
        outside = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")} | variables
        command = [self.bin / program, *map(str, words)]
        done = subprocess.run(command, cwd=self.folder, env=outside, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def install(self, requirement):
        self.run("python", "-m", "pip", "install", "--no-index", "--no-build-isolation", "--no-compile", requirement)

    def share_kernels(self):
        """Compiling them again would take a minute. numba goes by each source file's size and time."""
        for package in (ROOT / "src/wxlens", *(ROOT / "plugins").iterdir()):
            for source in package.rglob("*.py"):
                installed = self.site / source.relative_to(package.parent)
                shutil.copystat(source, installed)
                if (source.parent / "__pycache__").is_dir() and not (installed.parent / "__pycache__").exists():
                    (installed.parent / "__pycache__").symlink_to(source.parent / "__pycache__")


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The working tree, committed to a new repository."""
    folder = tmp_path_factory.mktemp("repository")
    git = ["git", f"--git-dir={folder}", f"--work-tree={ROOT}", "-c", "user.name=test", "-c", "user.email=test@invalid"]
    subprocess.run(["git", "init", "--quiet", "--bare", folder], check=True)
    for words in (["add", "."], ["-c", "commit.gpgsign=false", "commit", "--quiet", "--no-verify", "--message=test"]):
        subprocess.run([*git, *words], cwd=ROOT, check=True)
    return f"git+file://localhost{folder}"


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    return next(folder.glob("*.whl")).as_uri()


@pytest.fixture(scope="session")
def installed_from(tmp_path_factory):
    def install(url, *extras):
        environment = Environment(tmp_path_factory.mktemp("outside"), extras)
        environment.install(f"wxlens[{','.join(extras)}] @ {url}")
        environment.share_kernels()
        return environment

    return install
