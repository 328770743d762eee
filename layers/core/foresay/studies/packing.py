"""Writes a run as a pack, a chunk at a time. It holds no key, and no path of this machine."""

import json
import platform
import re
import shlex
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from foresay.backtest.records import RunManifest, RunStatus, VariantPlan
from foresay.backtest.score import current_report, final_report
from foresay.backtest.store import Slot
from foresay.backtest.work import request_for, time_limit_s
from foresay.domain.errors import FieldError, InputError, Notice, notice, warnings_as_json
from foresay.domain.evidence import EvidenceKind
from foresay.domain.forecast import Forecast
from foresay.domain.records import FORMAT, encode, to_jsonable
from foresay.domain.trace import Trace
from foresay.forecasting.commands import keys_in_dotenv
from foresay.forecasting.registry import COMMAND, file_of, folder_of, is_in_process, load_forecaster
from foresay.research.corpus.library import manifest_key
from foresay.research.dry_run import DryRun
from foresay.runtime.journal import mark_key
from foresay.scoring.report import Report, render_report
from foresay.storage.cache import PARTITION
from foresay.storage.text_files import USER_TABLES
from foresay.studies.archive import (
    ANSWERS,
    IMPORTED,
    PACK_FORMAT,
    Contents,
    PackedForecast,
    stored_cases,
    unfinished_warnings,
)
from foresay.studies.code import files_of, keys_in, may_hold_keys, named_but_missing
from foresay.version import __version__
from foresay.wiring import App

_LOGIN = re.compile(rb"(?<=://)[^/@\s\"]{1,300}@")
_README = """This is the study {run_id}, made with Foresay. study.json lists what it holds.

To check it, install Foresay and run: foresay reproduce THIS_FILE.zip
"""


@dataclass
class Packer:
    """Packs one run of a store."""

    app: App
    run: RunManifest
    with_text: bool = True
    warnings: list[Notice] = field(default_factory=list)
    _replies: set[str] = field(default_factory=set)
    _sources: int = 0
    _quotes_a_path: bool = False

    def __post_init__(self) -> None:
        folders = sorted(
            {str(folder) for folder in self._folders() if len(folder.parts) > 1}, key=len, reverse=True
        )
        self._note_keys()
        spellings = [re.escape(form) for each in folders for form in (each, json.dumps(each)[1:-1])]
        self._paths = re.compile(f"(?<![\\w.])(?:{'|'.join(spellings)})(?:/|(?![\\w.-]))".encode())

    def write(self, report: Report, out: IO[bytes]) -> Contents:
        """Write the pack, and return what it holds."""
        run = self.run
        with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as self._archive:
            entries = tuple(self._with_code(at, entry) for at, entry in enumerate(run.entries))
            code = tuple(name for name in self._archive.namelist())
            self._add("run.json", encode(replace(run, entries=entries)))
            self._add_answers()
            self._add("scores.json", encode(report))
            self._add("report.html", render_report(report).encode())
            count = sum(map(self._add_chunk, run.chunk_numbers))
            for key in {
                *USER_TABLES,
                *(manifest_key(e.variant.corpus) for e in run.entries if e.variant.corpus),
            }:
                if stored := self.app.store.blobs.get(key):
                    self._add(f"store/{key}", stored)
            versions = {"made": run.code_version, "packed": __version__, "python": platform.python_version()}
            names = tuple(self._clean_text(entry.variant.name) for entry in run.entries)
            contents = Contents(
                PACK_FORMAT,
                run.run_id,
                versions,
                names,
                count,
                len(self._replies),
                self._sources,
                code,
                self.with_text,
            )
            self._add("study.json", encode(contents))
            self._add("README.txt", _README.format(run_id=run.run_id).encode())
        if self._quotes_a_path:
            self.warnings.append(
                notice(
                    "names_a_path", "a question or a source names a path of this machine, which a rerun needs"
                )
            )
        self.warnings += unfinished_warnings(report.status)
        if self._replies or self._sources:
            self.warnings.append(
                notice(
                    "others_text",
                    f"it holds text that is not yours: {len(self._replies):,} replies of a provider's"
                    f" models, and {self._sources:,} sources from publishers. Check that you may share them,"
                    " or give --without-text",
                    replies=len(self._replies),
                    sources=self._sources,
                )
            )
        return contents

    def _add_answers(self) -> None:
        key = self.app.runs.key(self.run.run_id, ANSWERS)
        with tempfile.TemporaryDirectory() as folder, self._archive.open(ANSWERS, "w") as member:
            member.write(b'{"format":%d,"cases":[' % FORMAT)
            with self.app.store.blobs.local_copy(key, Path(folder, "copy")).open("rb") as stored:
                for number, case in enumerate(stored_cases(stored)):
                    member.write(b"," * bool(number) + self._cleaned(case))
            member.write(b"]}")

    def _add_chunk(self, number: int) -> int:
        """Add a chunk's forecasts and all that they used, and return how many there are."""
        stored = list(self.app.runs.stored_forecasts(self.run.run_id, number))
        packed = [
            PackedForecast(tuple(slot), attempt, made if self.with_text else _without_text(made))  # type: ignore[arg-type]
            for slot, made, attempt in stored
        ]
        self._add(f"forecasts/{number}.jsonl", _lines(map(encode, packed)))
        chunk = self.app.runs.chunk(self.run.run_id, number)
        if not self.with_text:
            tasks = (replace(task, supplied=replace(task.supplied, sources=None)) for task in chunk.tasks)
            self._add(f"tasks/{number}.json", encode(replace(chunk, tasks=tuple(tasks))))
            return len(stored)
        traces, records = [], dict[str, bytes]()
        for slot, made, attempt in stored:
            trace = self.app.traces.get(made.trace_id)
            if trace.journal_keys is None:
                # The release that made it did not record them, so a dry run finds them.
                request = request_for(replace(self.run, attempt=attempt), chunk.tasks[slot.task], slot.entry)
                harness = self.app.harness.assuming_keys(request.variant, replay=not self.run.order.live)
                again = harness.dry_run(
                    request, DryRun(), time_limit_s(request.variant), "it is not in the journal"
                )
                trace = (
                    replace(trace, journal_keys=again.journal_keys, routes=again.routes) if again else trace
                )
            traces.append(encode(trace))
            records.update(self._journal(trace, slot))
            self._sources += sum(item.kind is EvidenceKind.TEXT for item in trace.evidence)
        self._add(f"traces/{number}.jsonl", _lines(traces))
        # A prompt is made from these, so a path in them has to stay.
        self._add(f"tasks/{number}.json", encode(chunk), keep_paths=True)
        lines = (
            b'{"key":%s,"record":%s}' % (json.dumps(key).encode(), record) for key, record in records.items()
        )
        self._add(f"journal/{number}.jsonl", _lines(lines), keep_paths=True)
        return len(stored)

    def _journal(self, trace: Trace, slot: Slot) -> Iterator[tuple[str, bytes]]:
        """Yield each record of the journal that a forecast used. A mark's key may hold a path."""
        entry, store, keys = self.run.entries[slot.entry], self.app.store, trace.journal_keys or ()
        draws = [key for key in keys if key.startswith("journal#")]
        names = entry.variant.name, self._clean_text(entry.variant.name)
        marks = [
            [mark_key(key, entry.variant_hash, name, scope) for name in names]
            for key in draws
            for scope in (None, self.run.journal_scope.name)
        ]
        renamed = {pair[0]: pair[1] for pair in marks}
        for key in keys:
            row = store.table.get(PARTITION + key, "value")
            record = row and (
                row.text("record").encode() or (row.text("blob") and store.blobs.get(row.text("blob")))
            )
            if record:
                self._replies.update([key] if key in draws else ())
                yield renamed.get(key, key), record

    def _with_code(self, position: int, entry: VariantPlan) -> VariantPlan:
        """Add a user's forecaster, and return its entry with its place in the pack as its name."""
        variant, folder = entry.variant, f"code/{position}"
        file = file_of(variant.forecaster)
        if not (file or variant.command):
            if variant.is_users_own:
                where = (
                    "a function of a Python program"
                    if is_in_process(variant.forecaster)
                    else "an installed package"
                )
                self.warnings.append(
                    notice(
                        "code_left_out",
                        f"the code of {variant.name} is not in the pack, since it is {where}",
                        variant=variant.name,
                    )
                )
            return entry
        with suppress(InputError):
            if load_forecaster(variant.forecaster).source_hash != variant.source_hash:
                self.warnings.append(
                    notice(
                        "code_changed",
                        f"the code of {variant.name} has changed since the run, so a rerun may differ",
                        variant=variant.name,
                    )
                )
        home, files = files_of(variant)
        for name in named_but_missing(files):
            self.warnings.append(
                notice(
                    "file_missing",
                    f"{variant.name} names {name}, which is not in its folder or the pack",
                    variant=variant.name,
                )
            )
        for path in files:
            inside, code = path.relative_to(home).as_posix(), path.read_bytes()
            if may_hold_keys(path):
                self.warnings.append(
                    notice(
                        "file_left_out",
                        f"{inside} of {variant.name} is left out, since it may hold keys",
                        file=inside,
                    )
                )
                continue
            self._add(f"{folder}/{inside}", code)
            if self._cleaned(code) != code:
                self.warnings.append(
                    notice(
                        "file_redacted",
                        f"keys or paths were taken out of {inside}, so a rerun may differ",
                        file=inside,
                    )
                )
        name = f"{folder}/{file.name}:{variant.forecaster.rpartition(':')[2]}" if file else COMMAND + folder
        packed = {"forecaster": name, "command": self._portable(variant.command, home, files)}
        return replace(entry, variant=variant.model_copy(update=packed))

    def _portable(self, command: str, home: Path, files: list[Path]) -> str:
        """Return a command whose program is in the pack or on the path, and not in an environment here."""
        program, *arguments = shlex.split(command) or [""]
        if "/" not in program or home / program in files:
            return command
        name = Path(program).name
        self.warnings.append(
            notice(
                "needs_program",
                f"a rerun needs `{name}` on its path, with whatever the bot has installed",
                program=name,
            )
        )
        return shlex.join([name, *arguments])

    def _note_keys(self) -> None:
        """Have the keys redacted that only the run's own models and bots name."""
        models = self.app.models.table.all
        for variant in (entry.variant for entry in self.run.entries):
            named = (models[name].key_variable for name in variant.all_models if name in models)
            self.app.secrets.add(*map(self.app.settings.variable, filter(None, named)))
            self.app.secrets.add(*keys_in(f"{variant.model_dump_json()} {variant.command}"))
            if variant.command or file_of(variant.forecaster):
                home, files = files_of(variant)
                self.app.secrets.add(*keys_in_dotenv(home).values())
                self.app.secrets.add(*keys_in(" ".join(f.read_text(errors="replace") for f in files)))

    def _folders(self) -> Iterator[Path]:
        """Yield the folders of this machine that the run's records may name."""
        yield from (Path.home(), Path.cwd(), self.app.home)
        variants = [entry.variant for entry in self.run.entries]
        named = [*self.run.dataset_hashes, *(word for each in variants for word in shlex.split(each.command))]
        for variant in variants:
            named += [
                variant.name,
                variant.forecaster,
                variant.prompt,
                *map(str, to_jsonable(variant.options).values()),
            ]
        yield from (Path(name).parent for name in named if name.startswith("/"))
        yield from (folder_of(each.forecaster) for each in variants if each.command)

    def _add(self, name: str, data: bytes, *, keep_paths: bool = False) -> None:
        self._archive.writestr(name, self._cleaned(data, keep_paths=keep_paths))

    def _cleaned(self, data: bytes, *, keep_paths: bool = False) -> bytes:
        data = self.app.secrets.redact(data.decode("latin-1")).encode("latin-1")
        if keep_paths:
            self._quotes_a_path |= bool(self._paths.search(data))
            return data
        return _LOGIN.sub(b"", self._without_paths(data))

    def _without_paths(self, data: bytes) -> bytes:
        return self._paths.sub(lambda found: b"" if found[0].endswith(b"/") else b".", data)

    def _clean_text(self, text: str) -> str:
        return self._without_paths(text.encode()).decode()


def _without_text(forecast: Forecast) -> Forecast:
    return replace(forecast, rationale="", cause="")


def _lines(lines: Iterable[bytes]) -> bytes:
    return b"".join(line + b"\n" for line in lines)


def write_pack(app: App, run_id: str, out: IO[bytes], *, with_text: bool) -> dict[str, Any]:
    """Write a run's pack to an open file, and return what it holds with any warnings."""
    run, report = app.runs.get(run_id), final_report(run_id, app.runs, any_release=True)
    state = app.runs.state(run_id)
    if state and state.title == IMPORTED:
        raise FieldError("run", f"{run_id} was {IMPORTED}, without its replies; share that pack itself")
    if not report:
        raise FieldError("run", f"{run_id} has not been scored yet; let it end, or resume it")
    if app.runs.key(run_id, ANSWERS) not in app.store.blobs.keys(app.runs.key(run_id, "")):
        raise FieldError(
            "run", f"{app.runs.location(run_id, ANSWERS)} is missing; resuming the run rebuilds it"
        )
    quotes_text = not with_text and any(scores.failures for scores in report.variants.values())
    if quotes_text or report.release != __version__:
        # A reviewer scores it by today's rules, and a failure's cause can quote a source.
        made = [
            [each if with_text else _without_text(each) for each in own] for own in app.runs.forecasts(run)
        ]
        report = current_report(run, app.runs, RunStatus(report.status), report.created_at, made)
    packer = Packer(app, run, with_text)
    contents: dict[str, Any] = to_jsonable(packer.write(report, out))
    return contents | warnings_as_json(packer.warnings)
