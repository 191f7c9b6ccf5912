"""The README's and the docs' examples run, their tables are current, and their links resolve."""

import doctest
import re
import shlex

import pytest

from benchmarks.api_page import format_api_page
from benchmarks.doc_tables import PAGES, fill_blocks
from otl_bench import limits
from otl_bench.config.bundled import list_bundled_configs
from otl_bench.config.components import AlgorithmConfig
from otl_bench.config.experiment import RegressionConfig
from otl_bench.config.files import FilesConfig
from otl_bench.registry import get_components
from tests.support import ROOT, invoke_cli

for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)


# tests/deployment/test_guide.py runs the page that needs a shell and a server.
@pytest.mark.parametrize("page", [page for page in PAGES if page.name != "deployments.md"], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    """A block that opens with `# name.ext` is that file. `console` blocks are commands, and `pycon` blocks doctests."""
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if file := re.match(r"# ([\w-]+\.(yaml|py))\n", text):
            (tmp_path / file[1]).write_text(text, "utf-8")
        elif language == "console":
            for command in re.findall(r"^\$ otl-bench (.*)", text, re.M):
                invoke_cli(*shlex.split(command, comments=True))
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(text, names, page.name, str(page), 0)
            assert doctest.DocTestRunner().run(example, clear_globs=False).failed == 0
            names = example.globs


@for_each_page
def test_the_tables_hold_the_committed_results(page):
    assert page.read_text("utf-8") == fill_blocks(page), "run: python -m benchmarks.doc_tables"


def test_the_api_page_has_the_current_docstrings():
    assert (ROOT / "docs/api.md").read_text("utf-8") == format_api_page(), "run: python -m benchmarks.doc_tables"


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@for_each_page
def test_links_and_make_targets_exist(page):
    text = page.read_text("utf-8")
    for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", text)):
        path = page.parent / link if link else page
        assert path.exists(), link
        assert not anchor or anchor in list_anchors(path), f"{link}#{anchor}"
    for target in re.findall(r"(?:^|`)make (\w+)", text, re.M):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text("utf-8")


def test_every_key_name_and_limit_is_documented():
    text = "".join(page.read_text("utf-8") for page in PAGES if page.name != "api.md")
    kinds = ("algorithm", "regressor", "step", "method", "predictor")
    components = [item for kind in kinds for item in get_components(kind).items()]
    keys = [
        *RegressionConfig.model_fields,
        *FilesConfig.model_fields,
        *AlgorithmConfig.get_keys(),
        *dict(components),
        *list_bundled_configs(),
    ]
    keys += [parameter for _, spec in components for parameter in spec.constraints]
    assert [key for key in keys if not re.search(rf"`{key}[`: ]", text)] == []
    sizes = limits.MAX_COLUMNS, limits.MAX_CLASSES, limits.MAX_WEIGHTS, limits.MAX_RUNS, limits.MAX_DENSE_VALUES
    assert all(f"{size:,}" in text for size in sizes)


def test_the_readme_lists_every_page():
    readme, *pages = PAGES
    assert [page.name for page in pages if f"(docs/{page.name})" not in readme.read_text("utf-8")] == []
