"""A table as plain text and marks, before any format's escaping."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal, NamedTuple

_MAX_DISPLAY_COLUMNS = 9  # numeric ones; more do not fit a window of 1,200 pixels


class Value(NamedTuple):
    text: str
    deviation: str = ""  # the standard deviation
    best: bool = False
    marks: str = ""  # footnote symbols
    remark: str = ""  # the bold face and the marks in words, for CSV
    highlight: Literal["", "good", "bad"] = ""  # the background on a page
    low: str = ""  # the bounds of a confidence interval
    high: str = ""

    def __str__(self) -> str:
        if self.low:
            return f"{self.text} [{self.low}, {self.high}]"
        return f"{self.text} ± {self.deviation}" if self.deviation else str(self.text)


class Column(NamedTuple):
    title: str
    group: str = ""
    numeric: bool = True
    csv_title: str = ""  # where the CSV column has another name than `title`


@dataclass
class Table:
    name: str  # of its files
    caption: str
    columns: list[Column]
    rows: list[list[Value]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    constants: dict[str, str] = field(default_factory=dict)  # CSV has no notes, so it repeats these in every row
    best_meaning: str = ""  # completes the note "Bold is ..."

    @property
    def groups(self) -> list[tuple[str, int]]:
        """The upper header's titles and spans, if there is one."""
        groups = [column.group for column in self.columns]
        return [(title, len(list(span))) for title, span in groupby(groups)] if any(groups) else []

    def get_notes(self, best_marker: str = "Bold") -> list[str]:
        """Return the notes, with the legend of the marker that the format gives to the best values."""
        if not self.best_meaning:
            return self.notes
        return [" ".join([*self.notes[:1], f"{best_marker} is {self.best_meaning}."]), *self.notes[1:]]


def build_text_columns(*titles: str) -> list[Column]:
    return [Column(title, numeric=False) for title in titles]


def build_values(*items: object) -> list[Value]:
    return [Value(str(item)) for item in items]


def format_significant(number: float) -> str:
    """Format with at least two significant digits, and no exponent."""
    decimals = max(1 - math.floor(math.log10(abs(float(f"{number:.2g}")))), 0) if number else 0
    return f"{number:.{decimals}f}"


def format_quantity(number: float, reference: float) -> str:
    """Format a number in any unit, with the decimals that give `reference` three or four significant digits."""
    exponent = math.floor(math.log10(abs(reference))) if 0 < abs(reference) < math.inf else 0
    if not -5 < exponent < 12:
        return f"{number:.3e}"
    return f"{number:.{max(3 - exponent - (exponent < 0), 0)}f}"


def arrange_for_display(tables: list[Table]) -> list[Table]:
    """Prepare related tables for a page or a terminal: shared notes appear once, at the end, and wide tables wrap."""
    note_counts = Counter(note for table in tables for note in table.notes)
    shared_notes = [note for note, count in note_counts.items() if count > 1]
    arranged = []
    for table in tables:
        own_notes = [note for note in table.notes if note_counts[note] == 1]
        if table is tables[-1]:
            arranged += _split_columns(replace(table, notes=shared_notes + own_notes))
        else:
            arranged += _split_columns(replace(table, notes=own_notes, best_meaning=""))
    return arranged


def _split_columns(table: Table) -> list[Table]:
    """Split a wide table into blocks that each repeat its leading text columns."""
    key_count = next((index for index, column in enumerate(table.columns) if column.numeric), len(table.columns))
    value_count = len(table.columns) - key_count
    if value_count <= _MAX_DISPLAY_COLUMNS:
        return [table]
    block_size = math.ceil(value_count / math.ceil(value_count / _MAX_DISPLAY_COLUMNS))
    blocks: list[Table] = []
    for start in range(key_count, len(table.columns), block_size):
        columns = table.columns[:key_count] + table.columns[start : start + block_size]
        rows = [row[:key_count] + row[start : start + block_size] for row in table.rows]
        blocks.append(Table(table.name, f"{table.caption} (continued)" if blocks else table.caption, columns, rows))
    blocks[-1] = replace(blocks[-1], notes=table.notes, best_meaning=table.best_meaning)
    return blocks
