"""Excel workbooks (.xlsx). A formula gives the value that was last saved with it."""

import io
import re
import zipfile
import zlib
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from otl_bench._utils.names import normalize_name
from otl_bench.errors import ArgumentError, InputError, format_truncated_list, format_unknown_name_error
from otl_bench.io.content import FileContent, check_unzipped_size
from otl_bench.io.headers import MAX_TITLE_ROWS, build_frame, build_header_error, check_header, is_header
from otl_bench.io.options import ReadOptions

MAX_WORKBOOK_BYTES = 2**29  # unzipped
MAX_SHEET_CELLS = 2**25  # in the rectangle from A1 to the last row and column, all of which the parser allocates


def parse_table(content: FileContent, options: ReadOptions) -> pd.DataFrame:
    try:
        _check_size(content)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content.data))
        sheets = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=True)
            for name in _list_sheets(content.path, workbook, options)
        }
        heads = {name: sheet.to_python(False, MAX_TITLE_ROWS, empty_as_none=True) for name, sheet in sheets.items()}
        sheet_name, n_header_rows, names = _find_header(content.path, heads, options)
        rows = sheets[sheet_name].to_python(skip_empty_area=False, empty_as_none=True)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{content.path}: not a readable .xlsx file ({error})") from None
    header_end = n_header_rows
    for (first_row, first_column), (last_row, last_column) in sheets[sheet_name].merged_cell_ranges or ():
        is_in_header = first_row + 1 == n_header_rows
        if is_in_header:  # a name over several columns or rows makes a header of two rows
            header_end = n_header_rows + 1
        value = rows[first_row][first_column : first_column + 1] if first_row < len(rows) else []
        for row in rows[first_row : last_row + 1] if first_row + 1 >= n_header_rows and value else ():
            stop = min(last_column + 1, len(row)) if is_in_header else first_column + 1
            row[first_column:stop] = value * (stop - first_column)
    if header_end > n_header_rows:
        levels = map(_format_names, rows[n_header_rows - 1 : header_end])
        names = [" ".join(dict.fromkeys(parts)).strip() for parts in zip(*levels, strict=True)]
    location = f"{content.path}, sheet {sheet_name!r}, row"
    table = build_frame(location, names, enumerate(rows[header_end:], header_end + 1))
    table.attrs["sheet"] = sheet_name
    return table


def _format_names(cells: list) -> list[str]:
    return ["" if cell is None else str(cell).strip().removesuffix(".0") for cell in cells]


def _check_size(content: FileContent) -> None:
    with zipfile.ZipFile(io.BytesIO(content.data)) as archive:
        check_unzipped_size(content.path, archive, MAX_WORKBOOK_BYTES)
        for name in archive.namelist():
            if not re.search(r"worksheets/[^/]+\.xml$", name):
                continue
            # Only cells with a value count: formatting alone often extends to the end of the sheet.
            cells = re.finditer(rb' r="([A-Z]{1,3})(\d+)"[^<>/]*>\s*<(?!/)', archive.read(name))
            last_rows = {cell[1]: cell[2] for cell in cells}
            n_rows = max(map(int, last_rows.values()), default=0)
            n_columns = max(map(_parse_column_letters, last_rows), default=0)
            if n_rows * n_columns > MAX_SHEET_CELLS:
                raise InputError(
                    f"{content.path}: a sheet spans {n_rows:,} rows and {n_columns:,} columns, and the limit is "
                    f"{MAX_SHEET_CELLS:,} cells; delete stray cells, or use CSV or Parquet instead"
                )


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def _list_sheets(path: Path, workbook: CalamineWorkbook, options: ReadOptions) -> list[str]:
    """Return the requested sheet, or else every visible one."""
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if options.sheet is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in sheets]
    if matches := [name for name in names if normalize_name(name) == normalize_name(options.sheet)]:
        return matches[:1]
    raise ArgumentError(("sheet",), f"{path}: {format_unknown_name_error('sheet', options.sheet, names)}")


def _find_header(path: Path, heads: dict[str, list[list]], options: ReadOptions) -> tuple[str, int, list[str]]:
    """Return the only sheet that holds the table, the number of rows above its data, and the column names."""
    headers = []
    candidates = []
    for sheet_name, head in heads.items():
        rows = list(map(_format_names, head))
        candidates += rows
        if options.column_names and rows:
            headers.append((sheet_name, 0, list(options.column_names)))
        elif numbers := [number for number, row in enumerate(rows, 1) if is_header(row, options.label_column)]:
            headers.append((sheet_name, numbers[0], rows[numbers[0] - 1]))
    if not headers:
        raise build_header_error(path, candidates, options.label_column)
    if len(headers) > 1:
        sheet_names = format_truncated_list(repr(header[0]) for header in headers)
        raise InputError(f"{path}: the sheets {sheet_names} could each hold the table; name one as `sheet:`")
    _, row_number, names = headers[0]
    if row_number:
        check_header(path, names, row_number)
    return headers[0]
