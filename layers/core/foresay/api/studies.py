"""Saves a run as one file."""

import tempfile
from pathlib import Path
from typing import Any

from foresay.storage.outputs import check_writable
from foresay.studies.packing import write_pack
from foresay.wiring import App


def pack_run(app: App, run_id: str, out: Path, *, with_text: bool) -> dict[str, Any]:
    """Write a run's pack to a path, whole or not at all."""
    check_writable(out, "out")
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".pack-") as folder:
        with Path(folder, "pack").open("wb") as file:
            contents = write_pack(app, run_id, file, with_text=with_text)
        Path(folder, "pack").replace(out)
    return contents | {"file": str(out), "bytes": out.stat().st_size}
