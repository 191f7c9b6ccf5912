"""The README's and the docs' examples run, their tables are current, and their links resolve."""

import re
import shutil

import pytest

from benchmarks.api_page import format_api_page
from benchmarks.doc_examples import BLOCK, TUTORIALS, run_examples
from benchmarks.doc_tables import PAGES, fill_blocks
from otl_bench import limits
from otl_bench.config.bundled import list_bundled_configs
from otl_bench.config.components import AlgorithmConfig
from otl_bench.config.experiment import RegressionConfig
from otl_bench.config.files import FilesConfig
from otl_bench.registry import get_components
from tests.support import ROOT, needs_shared

for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
PAGES_WITH_DATA = ("reproduce.md", "benchmark.md")


@pytest.mark.parametrize(
    "page", [pytest.param(page, id=page.name, marks=[needs_shared] * (page.name in PAGES_WITH_DATA)) for page in PAGES]
)
def test_the_examples_give_the_output_that_they_show(page, tmp_path, monkeypatch, skip_drawing):
    if "$ curl" in page.read_text("utf-8"):
        pytest.importorskip("fastapi")
        if not shutil.which("curl"):
            pytest.skip("needs curl")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    figure_paths = run_examples(page).values()
    assert [path for path in figure_paths if not path.exists()] == []
    assert bool(figure_paths) == (page in TUTORIALS)


def test_an_example_with_other_output_fails(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```console\n$ echo 15.50\n16.00\n```\n")
    with pytest.raises(AssertionError, match=r"printed:\n15\.50"):
        run_examples(page)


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
    for link, anchor in re.findall(r"\]\((?!https?:)([^)# ]*)#?([^) ]*)", BLOCK.sub("", text)):
        path = page.parent / link if link else page
        assert path.exists(), link
        assert not anchor or anchor in list_anchors(path), f"{link}#{anchor}"
    for target in re.findall(r"(?:^|`)make ([\w-]+)", text, re.M):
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
    assert [page.name for page in pages if f"({page.relative_to(ROOT)})" not in readme.read_text("utf-8")] == []
