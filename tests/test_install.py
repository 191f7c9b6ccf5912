"""The package outside its checkout."""

import os
import shutil
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.support import ROOT, read_csv, run_command

PACKAGED_PATHS = ["pyproject.toml", "README.md", "otl_bench", "configs"]
IGNORE_CACHES = shutil.ignore_patterns("__pycache__")


def install_package(directory, route):
    pytest.importorskip("hatchling")
    source = directory / "source"
    source.mkdir()
    for name in PACKAGED_PATHS:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, source / name, ignore=IGNORE_CACHES)
        else:
            shutil.copy(ROOT / name, source)
    if route == "wheel":
        run_command(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=source)
        requirement = next(source.glob("dist/*.whl"))
    else:
        for command in ("init", "add .", "-c user.name=a -c user.email=a@example.org commit -m a"):
            run_command("git", *command.split(), cwd=source)
        requirement = f"git+{source.as_uri()}"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-compile", "--disable-pip-version-check"]
    run_command(sys.executable, "-m", "pip", "install", *offline, "--target", directory / "site", requirement)
    shutil.rmtree(source)
    return directory / "site"


def list_files(directory):
    return {path.relative_to(directory) for path in directory.rglob("*.*") if "__pycache__" not in str(path)}


@pytest.mark.parametrize(("version", "expected"), [("3.14", {"h5py", "vowpalwabbit"}), ("3.15", set())])
def test_libraries_without_a_build_for_python_3_15_are_required_only_by_the_pinned_version(version, expected):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["requires-python"] == ">=" + (ROOT / ".python-version").read_text("utf-8").strip()
    requirements = map(Requirement, project["dependencies"] + project["optional-dependencies"]["peers"])
    names = {item.name for item in requirements if not item.marker or item.marker.evaluate({"python_version": version})}
    assert names & {"h5py", "vowpalwabbit"} == expected


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_an_install_from_git_has_every_file(tmp_path):
    site = install_package(tmp_path, "git")
    expected = list_files(ROOT / "otl_bench") | {"configs" / path for path in list_files(ROOT / "configs")}
    assert list_files(site / "otl_bench") == expected
    environment = os.environ | {"PYTHONPATH": str(site)}
    assert "digits-ten" in run_command(sys.executable, site / "bin/otl-bench", "list", cwd=tmp_path, env=environment)


def test_a_wheel_runs_where_neither_it_nor_the_home_directory_is_writable(tmp_path):
    """A file has the path of each cache directory, which stops even root. PA alone keeps the compilation short."""
    site = install_package(tmp_path, "wheel")
    for path in [tmp_path / "home", *(module.parent / "__pycache__" for module in site.rglob("__init__.py"))]:
        path.touch()
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "home"), "PYTHONPATH": str(site)}
    options = {"cwd": tmp_path, "env": environment}
    assert str(site) in run_command(sys.executable, "-c", "import otl_bench; print(otl_bench.__file__)", **options)
    output = run_command(sys.executable, site / "bin/otl-bench", "run", "digits", "--algorithm", "PA", **options)
    assert "Compiling" in output
    assert len(read_csv(tmp_path / "results/digits/runs.csv")) == 4 * 20
