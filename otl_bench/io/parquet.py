"""Parquet files."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from pandas.core.arrays.arrow import extension_types  # noqa: F401  # lets Arrow restore periods and intervals

from otl_bench.errors import InputError
from otl_bench.io.content import FileContent
from otl_bench.io.options import ReadOptions


def parse_table(content: FileContent, options: ReadOptions) -> pd.DataFrame:
    """A struct's field is named by its path, such as `address.city`."""
    try:
        # In nanoseconds, Spark's INT96 timestamps would wrap around outside the years 1677 to 2262.
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(content.data), coerce_int96_timestamp_unit="us")
        table = file.read()
        metadata = table.schema.pandas_metadata or {}
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        frame = table.to_pandas(ignore_metadata=True, date_as_object=False, integer_object_nulls=True)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{content.path}: not a readable Parquet file ({error})") from None
    for column in metadata.get("columns", []):  # Parquet itself has categories only of strings
        if column.get("pandas_type") == "categorical" and column["field_name"] in frame:
            frame[column["field_name"]] = frame[column["field_name"]].astype("category")
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name=f"{content.path}, row"))
