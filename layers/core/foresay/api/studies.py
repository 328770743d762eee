"""Packs a run into one file, and reproduces such a file. The commands and the console run the same code."""

import tempfile
from pathlib import Path
from typing import IO, Any

from foresay.backtest.reports import final_report
from foresay.domain.errors import InputError
from foresay.domain.records import to_jsonable
from foresay.storage.outputs import check_writable
from foresay.studies.packing import Packer
from foresay.wiring import App


def write_pack(app: App, run_id: str, out: IO[bytes], *, with_text: bool) -> dict[str, Any]:
    """Write a run's pack to an open file, and return what it holds with any warnings."""
    run, report = app.runs.get(run_id), final_report(run_id, app.runs)
    if not report:
        raise InputError(f"run: {run_id} has not been scored yet; let it end, or resume it", field="run")
    packer = Packer(app, run, with_text)
    contents: dict[str, Any] = to_jsonable(packer.write(report, out))
    return contents | {"warnings": packer.warnings}


def pack_run(app: App, run_id: str, out: Path, *, with_text: bool) -> dict[str, Any]:
    """Write a run's pack to a path, whole or not at all."""
    check_writable(out, "out")
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".pack-") as folder:
        with Path(folder, "pack").open("wb") as file:
            contents = write_pack(app, run_id, file, with_text=with_text)
        Path(folder, "pack").replace(out)
    return contents | {"file": str(out), "bytes": out.stat().st_size}
