"""Reruns a pack from that file alone: a dry run of every forecast, on the journal that the pack holds."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, chdir, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from foresay.backtest.records import (
    Chunk,
    Progress,
    RunManifest,
    RunState,
    RunStatus,
    Task,
    VariantPlan,
)
from foresay.backtest.score import score_run
from foresay.backtest.work import request_for, time_limit_s
from foresay.domain.errors import InputError, Notice, WarningCodes, keep_codes, notice
from foresay.domain.forecast import Forecast
from foresay.domain.text import clip
from foresay.domain.trace import Trace
from foresay.domain.variant import Variant
from foresay.forecasting.registry import (
    COMMAND,
    built_in_forecasters,
    file_of,
    is_in_process,
    load_forecaster,
)
from foresay.llm.calls import Models
from foresay.llm.routing import RecordedRouter
from foresay.research.dry_run import DryRun
from foresay.runtime.threads import ThreadPool
from foresay.services.search.table import assumed_provider
from foresay.settings import default_settings
from foresay.storage.cache import PARTITION
from foresay.storage.protocols import Put
from foresay.storage.text_files import USER_TABLES
from foresay.studies.archive import ANSWERS, IMPORTED, Pack, PackedForecast
from foresay.studies.rescoring import Rescoring
from foresay.wiring import App

_MOST_LISTED = 10
_PROGRAMS_AT_ONCE = 8


@dataclass(frozen=True, slots=True)
class Difference:
    """The first thing that came out otherwise in one forecast, or in one variant's scores."""

    variant: str
    id: str
    what: str


@dataclass(frozen=True, slots=True)
class Reproduction:
    """Whether a pack gave the same forecasts and scores again."""

    same: bool
    run_id: str
    n_forecasts: int
    n_rerun: int
    """The others were only scored again."""
    n_different: int
    differences: tuple[Difference, ...]
    """The first few, in the run's order."""
    warnings: tuple[Notice, ...]
    warning_codes: WarningCodes = ()

    def __post_init__(self) -> None:
        keep_codes(self)


def reproduce(pack: Pack, *, trust_code: bool) -> Reproduction:
    """Rerun and score a pack in a store of its own, with no key, no network and no spending."""
    run = pack.record(RunManifest, "run.json")
    reruns = [pack.contents.has_text and not is_in_process(entry.variant.forecaster) for entry in run.entries]
    theirs = [
        entry.variant.name
        for entry, rerun in zip(run.entries, reruns, strict=True)
        if rerun and _is_code(entry.variant)
    ]
    if theirs and not trust_code:
        raise InputError(
            f"it would run the code of {clip(', '.join(theirs), 300)}, which can do whatever you can. Read"
            " it, in the pack's code/ folder or where it is installed, and then give --trust-code"
        )
    reruns = [rerun and _is_here(entry.variant) for entry, rerun in zip(run.entries, reruns, strict=True)]
    warnings = [
        notice(
            "not_rerun",
            f"{entry.variant.name} was scored again but not rerun, since the pack lacks its"
            f" {'code' if pack.contents.has_text else 'text'}",
            variant=entry.variant.name,
        )
        for entry, rerun in zip(run.entries, reruns, strict=True)
        if not rerun
    ]
    differences, rescoring, n_forecasts, n_rerun = list[Difference](), Rescoring(pack, run), 0, 0
    with tempfile.TemporaryDirectory(prefix="foresay-study-") as scratch:
        app = App(default_settings(Path(scratch)))
        if any(reruns):
            _unpack(pack, app, trust_code)
        entries = (
            _runnable(entry, app.home) if rerun else entry
            for entry, rerun in zip(run.entries, reruns, strict=True)
        )
        runnable = replace(run, entries=tuple(entries))
        for number in run.chunk_numbers:
            chunk, forecasts = _chunk(pack, run, number)
            wanted = [each for each in forecasts if reruns[each.place.entry]]
            differences += _rerun(pack, number, chunk, wanted, runnable, app) if wanted else ()
            rescoring.add(chunk, forecasts)
            n_forecasts, n_rerun = n_forecasts + len(forecasts), n_rerun + len(wanted)
    differences += [Difference(variant, "", what) for variant, what in rescoring.differences()]
    warnings += rescoring.warnings()
    listed = tuple(differences[:_MOST_LISTED])
    return Reproduction(
        not differences, run.run_id, n_forecasts, n_rerun, len(differences), listed, tuple(warnings)
    )


def import_run(pack: Pack, app: App) -> None:
    """Add a pack's run to a store. Its replies stay out of the journal, since that is trusted."""
    run, runs, now = pack.record(RunManifest, "run.json"), app.runs, app.clock.now()
    if runs.state(run.run_id) or runs.file(run.run_id, "run.json"):
        raise InputError(f"this store has a run {run.run_id} already")
    for number in run.chunk_numbers:
        chunk, forecasts = _chunk(pack, run, number)
        runs.save_chunk(run.run_id, number, chunk)
        traces = pack.records(Trace, f"traces/{number}.jsonl") if pack.contents.has_text else []
        new = [
            replace(each, run_id=run.run_id, journal_keys=())
            for each in traces
            if app.traces.is_unused(each.trace_id)
        ]
        rows = [runs.forecast_row(run, each.place, each.forecast) for each in forecasts]
        progress = runs.progress_row(run.run_id, number, Progress(len(rows), 0), 0)
        app.store.table.write_each([*app.traces.save_files(new), *rows, progress])
    runs.put_file(run.run_id, ANSWERS, pack.read(ANSWERS))
    runs.save(run)
    names = tuple(entry.variant.name for entry in run.entries)
    runs.set_state(RunState(run.run_id, now, IMPORTED, names, RunStatus.COMPLETE, run.planned))
    score_run(run, runs, now)


def _is_code(variant: Variant) -> bool:
    return variant.forecaster not in built_in_forecasters()


def _is_here(variant: Variant) -> bool:
    """Say whether a forecaster is in the pack or, if it is from a package, installed here."""
    if variant.command or file_of(variant.forecaster):
        return True
    try:
        load_forecaster(variant.forecaster)
    except InputError:
        return False
    return True


def _in_its_folder(forecaster: str) -> AbstractContextManager[None]:
    """Work in the folder of a forecaster's file, where it finds what it opens by a relative path."""
    file = file_of(forecaster)
    return chdir(file.parent) if file and file.parent.is_dir() else nullcontext()


def _chunk(pack: Pack, run: RunManifest, number: int) -> tuple[Chunk, list[PackedForecast]]:
    chunk, forecasts = (
        pack.record(Chunk, f"tasks/{number}.json"),
        pack.records(PackedForecast, f"forecasts/{number}.jsonl"),
    )
    for slot in (each.place for each in forecasts):
        has_its_task = (
            slot.chunk == number
            and 0 <= slot.task < len(chunk.tasks)
            and slot.entry in chunk.tasks[slot.task].entries
        )
        if not (has_its_task and 0 <= slot.entry < len(run.entries)):
            raise InputError(f"forecasts/{number}.jsonl: holds a forecast of no task")
    return chunk, forecasts


def _unpack(pack: Pack, app: App, with_code: bool) -> None:
    for name in pack.names:
        key = name.removeprefix("store/")
        if (
            key in USER_TABLES
            or (key.startswith("corpora/") and key.endswith("/manifest.json"))
            or (with_code and name.startswith("code/"))
        ):
            app.store.blobs.put(key, pack.read(name))


def _runnable(entry: VariantPlan, folder: Path) -> VariantPlan:
    """Return an entry whose forecaster is the pack's own copy."""
    variant = entry.variant
    if not _is_code(variant):
        return entry
    name = variant.forecaster
    if variant.command or file_of(name):
        name = f"{COMMAND * bool(variant.command)}{folder}/{name.removeprefix(COMMAND)}"
    if variant.command:
        Path(name.removeprefix(COMMAND)).mkdir(parents=True, exist_ok=True)
    with _in_its_folder(name):
        code = {"forecaster": name, "source_hash": load_forecaster(name).source_hash}
    return replace(entry, variant=variant.model_copy(update=code))


def _rerun(
    pack: Pack, number: int, chunk: Chunk, forecasts: list[PackedForecast], run: RunManifest, app: App
) -> list[Difference]:
    """Make one chunk's forecasts again, and return how they differ."""
    try:
        lines = map(json.loads, pack.read(f"journal/{number}.jsonl").splitlines())
        rows = [
            Put(
                PARTITION + line["key"],
                "value",
                {"record": json.dumps(line["record"], separators=(",", ":"))},
            )
            for line in lines
        ]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"journal/{number}.jsonl: is damaged") from None
    app.store.table.write_each(rows)
    traces = {trace.trace_id: trace for trace in pack.records(Trace, f"traces/{number}.jsonl")}

    def check(packed: PackedForecast) -> Difference | None:
        stored, trace = packed.forecast, traces.get(packed.forecast.trace_id)
        if not trace:
            return Difference(stored.variant, stored.id, "the pack lacks its trace")
        again = _again(
            replace(run, attempt=packed.attempt),
            chunk.tasks[packed.place.task],
            packed.place.entry,
            trace,
            app,
        )
        what = next(_differences(stored, trace, again), None)
        return Difference(stored.variant, stored.id, what) if what else None

    found = []
    for position, entry in enumerate(run.entries):
        own = [each for each in forecasts if each.place.entry == position]
        with _in_its_folder(entry.variant.forecaster):
            found += ThreadPool(check, own, _PROGRAMS_AT_ONCE if entry.variant.command else 1).results()
    return list(filter(None, found))


def _again(run: RunManifest, task: Task, entry: int, trace: Trace, app: App) -> Trace:
    """Dry-run a forecast as if the services that it used were set up here."""
    request, harness = request_for(run, task, entry), app.harness
    providers = {query.provider: assumed_provider(query.provider) for query in trace.queries}
    harness = harness.using(
        Models(harness.models.table, RecordedRouter(trace.routes)),
        replace(harness.researcher, providers=providers),
    )
    again = harness.dry_run(
        request, DryRun(), time_limit_s(request.variant), "the pack has no reply to this request"
    )
    assert again, "a call with no reply fails, and so nothing waits"
    return again


def _differences(stored: Forecast, trace: Trace, again: Trace) -> Iterator[str]:
    """Yield what differs between a stored forecast and its rerun, from its evidence on to its answer."""
    # By text alone, since a pack's traces have had the paths taken out of their addresses.
    read, reread = ({item.text: item.url for item in each.evidence} for each in (trace, again))
    for text in sorted(read.keys() ^ reread.keys()):
        yield f"the evidence differs: {(read | reread)[text] or 'a price or a prior'}"
    replies = [call.reply for call in trace.calls]
    for number, call in enumerate(again.calls, 1):
        if call.reply not in replies:
            yield (
                f"model call {number} ({call.role}):"
                f" {call.error if call.reply is None else 'its reply is not the one in the trace'}"
            )
    made = again.forecast
    for name in dict.fromkeys([*stored.numbers, *made.numbers]):
        if stored.numbers.get(name) != made.numbers.get(name):
            now, before = made.numbers.get(name), stored.numbers.get(name)
            yield f"it gives {now} for {name!r}, not {before}. {made.cause}".strip()
