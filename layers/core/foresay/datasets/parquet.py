"""Reads Parquet files, with the optional extra `foresay[parquet]`."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from foresay.datasets.sheets import Sheet
from foresay.domain.errors import InputError
from foresay.domain.text import clip

_ROWS_AT_ONCE = 2048


def parquet_sheet(source: bytes | Path) -> Sheet:
    """Return a Parquet file as a sheet of text. Its rows are read a few at a time."""
    try:
        import pyarrow
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise InputError("is Parquet, which needs an extra: pip install 'foresay[parquet]'") from None

    def as_text(column: Any) -> list[str]:
        is_nested = pyarrow.types.is_nested(column.type)
        cells = column.to_pylist() if is_nested else column.cast(pyarrow.string()).to_pylist()
        return ["" if cell is None else str(cell) for cell in cells]

    def rows(whole: bool) -> Iterator[list[str]]:
        try:
            with ParquetFile(io.BytesIO(source) if isinstance(source, bytes) else source) as file:
                yield list(file.schema_arrow.names)
                for batch in file.iter_batches(_ROWS_AT_ONCE) if whole else ():
                    yield from map(list, zip(*map(as_text, batch.columns), strict=True))
        except (pyarrow.ArrowException, OSError) as error:
            raise InputError(f"is a damaged Parquet file: {clip(str(error), 100)}") from None

    return Sheet("", rows)
