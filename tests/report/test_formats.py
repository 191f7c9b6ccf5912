import html
import os
import re
import shutil

import pytest

from benchmarks.reports import write_synthetic_store
from otl_bench.report.compare import write_comparison
from otl_bench.report.table import format_significant
from tests.support import format_svmlight, invoke_cli, make_domain, read_csv, run_command, write_study

NAMES = ["a_b & <i>50%</i>", "=1+1", "../x", "no", "NA", "2019", r"[$\x{#}|*~^"]
LATEX_NAME = r"\textsc{Het}$_{\gamma=1}$"


def test_times_keep_two_significant_digits():
    expected = {1.23e-7: "0.00000012", 0.0999: "0.10", 1.0: "1.0", 1234.5: "1234", 0: "0"}
    assert {seconds: format_significant(seconds) for seconds in expected} == expected


@pytest.fixture(scope="module")
def report_directory(tmp_path_factory):
    """A report in which everything that a user can name has a name with special characters."""
    directory = tmp_path_factory.mktemp("names")
    dataset = {"kind": "files", "domains": {name: f"{index}.svm" for index, name in enumerate(NAMES)}}
    for name, file_name in dataset["domains"].items():
        (directory / file_name).write_text(format_svmlight(*make_domain(name)))
    algorithms = [
        {"name": "HomOTLMS", "label": NAMES[0]},
        {"name": "HetOTL", "label": NAMES[1], "latex_name": LATEX_NAME},
        {"name": "PA", "label": NAMES[-1]},
    ]
    keys = {"name": "../x", "title": NAMES[0], "columns": {NAMES[1]: 3}, "tasks": NAMES[:4], "replicates": 2}
    output = invoke_cli(
        "run", write_study(directory, dataset=dataset, algorithms=algorithms, **keys), "--out", directory / "out"
    )
    assert all(name in output for name in [*NAMES[:4], NAMES[-1]])  # the tasks and the algorithms
    assert {path.name for path in directory.iterdir() if path.suffix != ".svm"} == {"out", "study.yaml"}
    return directory / "out/x"


def test_names_stay_text_in_csv_and_markdown(report_directory):
    assert [row["Domain"] for row in read_csv(report_directory / "tables/domains.csv")] == [
        NAMES[0],
        "'=1+1",
        *NAMES[2:],
    ]
    assert {row["task"] for row in read_csv(report_directory / "runs.csv")} == {NAMES[0], "'=1+1", "../x", "no"}
    markdown = (report_directory / "tables/domains.md").read_text("utf-8")
    assert r"| a_b \& \<i\>50%\</i\> |" in markdown
    assert r"| \[\$\\x{\#}\|\*\~^ |" in markdown


def test_a_latex_table_has_a_label_and_the_latex_names(report_directory):
    text = (report_directory / "tables/results.tex").read_text("utf-8")
    assert "}\n\\label{tab:..-x:results}\n" in text
    assert f"{{{LATEX_NAME}}} & " in text
    assert LATEX_NAME not in (report_directory / "tables/results.md").read_text("utf-8")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_tables_compile(report_directory, tmp_path, skip_drawing):
    write_synthetic_store(tmp_path / "synthetic", {NAMES[0]: 0.1, NAMES[1]: 0.3, NAMES[-1]: 0.6}, n_tasks=8)
    write_comparison([tmp_path / "synthetic"], tmp_path / "comparison")
    tables = [*report_directory.glob("tables/*.tex"), *tmp_path.glob("comparison/tables/*.tex")]
    body = "".join(path.read_text("utf-8") + "\\clearpage\n" for path in tables)
    (tmp_path / "all.tex").write_text(
        f"\\documentclass{{article}}\\usepackage{{booktabs,graphicx}}\\begin{{document}}\n{body}\\end{{document}}",
        "utf-8",
    )
    log = run_command(
        "pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex", cwd=tmp_path, errors="replace"
    )
    assert f"({len(tables)} pages" in log
    assert "Overfull \\hbox" not in log


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_opens_offline_in_chromium(report_directory, tmp_path):
    probe = """<script>onload = () => document.body.textContent = `
        images ${[...document.images].map(i => i.naturalWidth > 0)}
        overflow ${[...document.querySelectorAll("html, .scroll")].some(e => e.scrollWidth > e.clientWidth)}
        italics ${document.querySelectorAll("i").length} ${document.body.innerText}`</script>"""
    page = (report_directory / "index.html").read_text("utf-8")
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    (tmp_path / "alone.html").write_text(page + probe, "utf-8")
    flags = ["--window-size=1200,800"]
    flags += ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    page_text = html.unescape(run_command("chromium", *flags, "--dump-dom", (tmp_path / "alone.html").as_uri()))
    assert re.search(r"images true,true,true\s+overflow false\s+italics 0", page_text)
    assert all(text in page_text for text in [*NAMES, "Provenance", "Mistake (%)", "MMD"])
