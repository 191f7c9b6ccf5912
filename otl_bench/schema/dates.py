"""Dates written as text. The order of day and month is proved by the column or given by the user, never guessed."""

import re
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa

from otl_bench._numeric.rows import Array
from otl_bench.schema.cells import Cells
from otl_bench.schema.columns import CellFormat

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = f"(?:{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
# Hours from UTC. CST, IST and BST are absent, as each names several zones.
_ZONE_OFFSETS = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONE_OFFSETS |= {"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_DATE = (
    rf"(?:{_WEEKDAY},? )?(?P<first>\d{{4}}|\d\d?|{_MONTH})(?:st|nd|rd|th)?(?:[-/. ]|\. )"
    rf"(?P<middle>\d\d?|{_MONTH})(?:st|nd|rd|th)?(?:[-/. ]|[.,] )(?P<last>\d{{4}}|\d\d?)"
)
_TIME = (
    r"(?:t|:|,? +|,? at )(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?\s*"
    r"(?P<meridiem>[ap]m)? ?(?P<zone>[a-z]{1,5})?(?:(?P<offset>[-+]\d\d?):?(?P<offset_minute>\d\d)?(?: [a-z]+)?)?"
)
_FIELDS = re.compile(f"{_DATE}(?:{_TIME})?")
TIME_OF_DAY = re.compile(r"((?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?\s?(?:[ap]m)?)", re.IGNORECASE)
TIME_OF_DAY_DATE = np.datetime64("1970-01-01")  # the date of a cell that holds only a time of day
# Each pattern, with its replacement in the layout of _FIELDS.
_OTHER_LAYOUTS = {
    re.compile(rf"(\d\d)({_MONTH})(\d{{4}}|\d\d)([: ].*|)"): r"\1-\2-\3\4",  # SAS, Stata
    re.compile(rf"{_WEEKDAY} ({_MONTH}) +(\d\d?) (\d\d:\d\d:\d\d(?: \S+)?) (\d{{4}})"): r"\1 \2 \4 \3",  # C, Java
    re.compile(r"(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)(z?)"): r"\1-\2-\3 \4:\5:\6\7",  # ISO 8601, basic format
    re.compile(rf"({_MONTH})[- ](\d{{4}})"): r"1 \1 \2",
    re.compile(r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d"): r"\1",  # pandas's weeks, and then its quarters
} | {re.compile(rf"(\d{{4}})-?q{index + 1}"): rf"\1-{3 * index + 1}-01" for index in range(4)}
# Numbers and codes look like these too, so they are dates only in a column that `types` or `time` names.
_SHORT_LAYOUTS = {
    re.compile(r"(\d{4})(\d\d)(\d\d)"): r"\1-\2-\3",
    re.compile(r"(\d{4})[-/](\d\d?)"): r"\1-\2-01",
    re.compile(r"(\d{4})"): r"\1-01-01",
}
YEAR_AND_MONTH = re.compile(r"(19|20)\d\d-(0[1-9]|1[0-2])")
# A date with a little more text is a date too, so that it is refused by name and not taken for words.
_NEAR_DATE = re.compile(rf"{_DATE}(?:\D.{{0,2}}\d\d?[:.]\d\d.{{0,30}})?|\d{{4}}年\d+月\d+日.{{0,15}}")
_VERSION_OR_SCORES = re.compile(r"\d\d?\D\d\d?\D\d|\d\.\d\d?\.\d\d|\d\d?\.\d\.\d\d|\d+ \d+ \d+")  # 1.2.3, 10 20 30
_MILLISECONDS_PER_DAY = 86_400_000
_FIRST_YEAR = 1969  # of the century that two digits denote, as in POSIX


def is_date(text: str) -> bool:
    patterns = _FIELDS, _NEAR_DATE, *_OTHER_LAYOUTS
    return any(pattern.fullmatch(text.lower()) for pattern in patterns) and not _VERSION_OR_SCORES.fullmatch(text)


def is_epoch_milliseconds(values: Array) -> bool:
    """`DataFrame.to_json` writes dates so. Only whole days, or whole seconds from 1998 to 2103, prove it."""
    if not _MILLISECONDS_PER_DAY <= np.nanmax(abs(values), initial=0) < 1e15:  # beyond the year 9999
        return False
    values = values[~np.isnan(values)]
    return not (values % (1000 if values.min() >= 9e11 and values.max() < 4.2e12 else _MILLISECONDS_PER_DAY)).any()


def parse_dates(cells: Cells, cell_format: CellFormat) -> tuple[Array, CellFormat]:
    """Return datetime64 values, in UTC where a cell has an offset, and the format in which they were read."""
    if cells.array is not None and cells.array.dtype.kind == "M":
        return cells.array, cell_format
    if cells.array is not None and is_epoch_milliseconds(cells.array):
        return cells.array.astype("datetime64[ms]").astype("datetime64[us]"), cell_format
    with suppress(pa.ArrowInvalid):  # Arrow parses ISO 8601 without an offset
        dates = pa.array(cells.parse_values(str, None), pa.string()).cast(pa.timestamp("us"))
        return dates.to_numpy(zero_copy_only=False)[cells.codes], cell_format
    if cell_format.day_first is None:
        cell_format = cell_format._replace(day_first=_infer_day_first(cells))
    microseconds = cells.parse_values(lambda text: parse_date(text, cell_format.day_first), None)
    return np.array(microseconds, "datetime64[us]")[cells.codes], cell_format


def _match_fields(text: str) -> re.Match[str]:
    text = text.lower()
    if fields := _FIELDS.fullmatch(text):
        return fields
    for pattern, replacement in {**_OTHER_LAYOUTS, **_SHORT_LAYOUTS, TIME_OF_DAY: rf"{TIME_OF_DAY_DATE} \1"}.items():
        if (match := pattern.fullmatch(text)) and (fields := _FIELDS.fullmatch(match.expand(replacement))):
            return fields
    raise ValueError("is not a date, such as 2024-01-31")


def _infer_day_first(cells: Cells) -> bool | None:
    matches = [re.match(r"(?:[a-zA-Z]+,? )?(\d\d?)\W+(\d\d?)\W+(\d+)", text) for text in cells.texts]
    fields = np.array([match.groups() for match in matches if match], int).reshape(-1, 3)
    n_day_first, n_month_first, _ = (fields > 12).sum(axis=0)
    if not n_day_first and not n_month_first:
        return None
    # In 24-01-31, the year may come first. A column has more distinct days than years.
    if n_day_first >= n_month_first and len(set(fields[:, 0])) < len(set(fields[:, 2])) and fields[:, 2].max() <= 31:
        index = list(map(bool, matches)).index(True)
        cause = "could have the year first; write years with four digits, or set `day_first: true`"
        raise cells.create_error(index, f"{cells.texts[index]!r} {cause}")
    return bool(n_day_first >= n_month_first)


def parse_date(text: str, day_first: bool | None) -> int:
    """Return the microseconds since 1970."""
    if text.isdigit() and 12 <= len(text) <= 13:  # milliseconds
        return 1000 * int(text)
    fields = _match_fields(text)
    first, middle, year = fields.group("first", "middle", "last")
    if len(first) == 4 and first.isdigit():
        year, month, day = first, middle, year
    elif day_first is None and first.isdigit() and middle.isdigit() and int(first) != int(middle):
        raise ValueError("could have the day or the month first; set `day_first: true` or `day_first: false`")
    else:
        day, month = (first, middle) if first.isdigit() and (day_first or middle.isalpha()) else (middle, first)
    hour = int(fields["hour"] or 0)
    if fields["meridiem"]:
        hour = hour % 12 + 12 * (fields["meridiem"] == "pm")
    try:
        full_year = int(year) if len(year) == 4 else _FIRST_YEAR + (int(year) - _FIRST_YEAR) % 100
        month_number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        date = datetime(full_year, month_number, int(day), hour * (hour != 24), int(fields["minute"] or 0))
    except ValueError:
        order = {None: "", True: " with the day first", False: " with the month first"}[day_first]
        raise ValueError(f"is not a valid date{order}") from None
    if fields["zone"] not in (None, *_ZONE_OFFSETS):
        raise ValueError("has an ambiguous time zone; write an offset such as -06:00, or remove the zone")
    offset = 60 * abs(int(fields["offset"] or 0)) + int(fields["offset_minute"] or 0)
    offset = 60 * _ZONE_OFFSETS.get(fields["zone"], 0) + (-offset if "-" in (fields["offset"] or "") else offset)
    minutes = int((date - datetime(1970, 1, 1)).total_seconds()) // 60 + 1440 * (hour == 24) - offset
    return 60_000_000 * minutes + round(1e6 * float((fields["second"] or "0").replace(",", ".")))
