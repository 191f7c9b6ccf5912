"""Fill the docs' marked tables, and write the API page and the README's figure: python -m benchmarks.doc_tables

The block `stackotl_<x>` shows results/stackotl-<x>.csv as it is. A test checks that the pages are up to date.
"""

import re
import sys
from functools import partial

from benchmarks import result_tables
from benchmarks.snapshots import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
_BLOCK = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.S)
_FORMATTERS = {
    "summary": result_tables.format_summary_table,
    "headline": partial(result_tables.format_corpus_table, "best"),
    "heterogeneous": partial(result_tables.format_corpus_table, "hetero-best"),
    "classic": partial(result_tables.format_corpus_table, "classic"),
    "text_encoders": partial(result_tables.format_corpus_table, "text"),
    "images": result_tables.format_image_table,
    "later_methods": result_tables.format_later_table,
    "reproduction": result_tables.format_reproduction_table,
    "baseline_diagnostics": result_tables.format_baseline_diagnostics,
    "shuffled_diagnostic": result_tables.format_shuffled_diagnostic,
    "held_out": result_tables.format_held_out_table,
    "cross_language": result_tables.format_cross_language_table,
    "codebook": result_tables.format_codebook_table,
    "speed": result_tables.format_speed_table,
    "deployments": result_tables.format_deployment_table,
    "safety": result_tables.format_safety_table,
}


def format_block(name):
    if name.startswith("stackotl_"):
        return result_tables.format_csv_table(name.replace("_", "-"))
    return _FORMATTERS[name]()


def fill_blocks(page):
    return _BLOCK.sub(lambda match: match[1] + format_block(match[2]) + match[3], page.read_text("utf-8"))


def main():
    from benchmarks.api_page import format_api_page
    from benchmarks.headline import render_headline

    (ROOT / "docs/api.md").write_text(format_api_page(), "utf-8")
    renderers = {page: lambda page=page: fill_blocks(page).encode() for page in PAGES}
    renderers[ROOT / "docs/headline.png"] = render_headline
    errors = []
    for path, render in renderers.items():
        try:
            path.write_bytes(render())
        except FileNotFoundError as error:
            errors.append(f"{path.relative_to(ROOT)} is unchanged: {error.filename} is missing")
    if errors:
        sys.exit("\n".join(errors))


if __name__ == "__main__":
    main()
