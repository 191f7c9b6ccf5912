"""docs/api.md, from the numpydoc docstrings of the public classes and functions."""

import inspect
import re
import textwrap
from annotationlib import Format

from otl_bench import datasets
from otl_bench.registry import get_exports, load_export

_INTRODUCTION = """# API

Import each name from `otl_bench`, and the loaders from `otl_bench.datasets`. [Python](python.md) shows how they fit
together. `make docs` generates this page from the docstrings.

<!-- fmt:off -->
"""
_PACKAGE_TITLES = {
    **dict.fromkeys(("experiment", "results", "pipeline", "evaluation"), "Experiments and evaluation"),
    "deployment": "Deployments",
    "learners": "Learners",
    "preprocessing": "Feature steps",
    "adaptation": "Domain adaptation",
    "ratings": "Rating predictors",
}
_FIELD_SECTIONS = ("Parameters", "Attributes", "Returns", "Raises")


def get_public_objects():
    """Return the public objects by the title of their section, and then by name."""
    sections = {title: {} for title in _PACKAGE_TITLES.values()}
    for name, module in sorted(get_exports().items()):
        sections[_PACKAGE_TITLES[module.split(".")[1]]][name] = load_export(name)
    sections["Loaders"] = {name: getattr(datasets, name) for name in dir(datasets) if name.startswith("load_")}
    return sections


def parse_docstring(item):
    """Return the text of each section by its title. The text before the first section has an empty title."""
    description, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(item.__doc__), flags=re.M)
    return {
        "": description.strip(),
        **{title: text.strip() for title, text in zip(parts[::2], parts[1::2], strict=True)},
    }


def parse_fields(text):
    """Return the names, the type and the description of each entry of a section such as Parameters."""
    fields = []
    for heading, description in re.findall(r"^(\S.*)((?:\n+ +.*)*)", text, re.M):
        names, _, type_text = heading.partition(" : ")
        fields.append((names, type_text, " ".join(description.split())))
    return fields


def get_signature(item):
    """Annotations stay unevaluated, as they may name types that only a type checker imports."""
    return inspect.signature(item, annotation_format=Format.STRING)


def format_signature(name, item):
    signature = get_signature(item)
    parameters = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    text = f"{name}{signature.replace(parameters=parameters, return_annotation=signature.empty)}"
    return textwrap.fill(text, 100, subsequent_indent="    ")


def format_section(title, text):
    if title == "Examples":
        return f"```python\n{re.sub(r' +# doctest: .*', '', text)}\n```"
    if title not in _FIELD_SECTIONS:
        text = re.sub(r"^\.\. \[\d+\] ", "", text, flags=re.M).replace("``", "`")
        return f"**{title}.** {text}" if title else text
    rows = [f"| {title} | Type | Meaning |", "|---|---|---|"]
    for names, type_text, description in parse_fields(text):
        cells = [f"`{names}`", type_text, description]
        rows.append(f"| {' | '.join(cell.replace('|', r'\|').replace('``', '`') for cell in cells)} |")
    return "\n".join(rows)


def format_api_page():
    sections = get_public_objects()
    index = ["| Section | Names |", "|---|---|"]
    for title, items in sections.items():
        index.append(f"| {title} | {', '.join(f'[{name}](#{name.lower()})' for name in items)} |")
    blocks = [_INTRODUCTION.strip(), "\n".join(index)]
    for title, items in sections.items():
        blocks.append(f"## {title}")
        for name, item in items.items():
            blocks += [f"### {name}", f"```python\n{format_signature(name, item)}\n```"]
            blocks += [format_section(*section) for section in parse_docstring(item).items()]
    return "\n\n".join(blocks) + "\n"
