"""The steps of the state machine that runs the scheduled jobs.

The `plan` step writes a wave of chunks, and a `work` step runs each one. That repeats until nothing is
due. Chunks and reports pass through the bucket, since a state can hold only 256 KiB.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, TypeVar

from foresay.domain.errors import FieldError, InputError, StoreError, warnings_as_json
from foresay.domain.records import decode, digest, encode
from foresay.domain.variant import Variant
from foresay.lambdas.runtime import count, current_app, logger
from foresay.live.history.entries import OpenQuestion
from foresay.live.job_report import WORKERS, ItemState, JobItem, JobReport, Named
from foresay.live.metaculus.posts import Asked
from foresay.live.shadow.forecaster import ShadowTask
from foresay.runtime.deadline import Deadline
from foresay.services.arena import Window
from foresay.wiring import App

JOBS = ("arena", "metaculus", "shadow", "resolve")
# The arena lists at most 500 windows at a time, so a busy pass needs several waves.
MAX_WAVES = 20
# A chunk's forecasts all run at once, and its results are looked up in turn. Either fits in 900 s.
_FORECASTS_PER_CHUNK, _RESULTS_PER_CHUNK = WORKERS, 25
_MAX_SHOWN, _MANY_FAILURES = 10, 3

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class LiveChunk:
    """The work for one invocation: arena windows, shadow forecasts or results to look up."""

    windows: tuple[Window, ...] = ()
    agent: str = ""
    variant: Variant | None = None
    turns: tuple[ShadowTask, ...] = ()
    """The shadow forecasts to make."""
    events: tuple[OpenQuestion, ...] = ()
    asked: tuple[Asked, ...] = ()
    """The questions of Metaculus to forecast."""

    @property
    def names(self) -> list[str]:
        parts: tuple[Named, ...] = (*self.windows, *self.turns, *self.events, *self.asked)
        return [part.name for part in parts]


@dataclass
class PassProgress:
    """The report of the pass so far. Each wave stores its own copy, so a step can safely be retried."""

    tally: JobReport = field(default_factory=JobReport)
    """What the waves so far have done."""
    agent: str = ""
    chunks: list[list[str]] = field(default_factory=list)
    """The names in each chunk of the last wave."""


def handler(event: dict[str, Any], context: object) -> dict[str, Any]:
    """Run the `plan` or `work` step that the event names."""
    app, folder = current_app(), f"live/manifests/{digest(event['execution'])}"
    if event["step"] == "work":
        return _work(app, folder, int(event["wave"]), int(event["chunk"]))
    job = event["order"].get("job") if isinstance(event["order"], dict) else None
    if job not in JOBS:
        raise FieldError("job", f'start the machine with {{"job": NAME}}, one of {", ".join(JOBS)}')
    return {"order": event["order"], **_plan(app, folder, event["order"], int(event["wave"]) + 1)}


def _plan(app: App, folder: str, order: dict[str, Any], number: int) -> dict[str, Any]:
    """Write the next wave's chunks to the bucket, or finish the pass if there are none."""
    progress = _progress_after(app, folder, number - 1)
    chunks = [] if progress.tally.ended or number > MAX_WAVES else _chunks(app, order, progress)
    if not chunks:
        return _finish(app, order["job"], progress.tally)
    progress.chunks = [chunk.names for chunk in chunks]
    for position, chunk in enumerate(chunks):
        app.store.blobs.put(f"{folder}/{number}/{position}.json", encode(chunk))
    app.store.blobs.put(f"{folder}/{number}/progress.json", encode(progress))
    manifest = f"{folder}/{number}/manifest.json"
    app.store.blobs.put(manifest, str(list(range(len(chunks)))).encode())
    return {"status": "running", "wave": number, "manifest": manifest}


def _chunks(app: App, order: dict[str, Any], progress: PassProgress) -> list[LiveChunk]:
    """Split the work that is due into chunks. Only the arena job has more than one wave."""
    job, jobs, report = order["job"], app.scheduled_jobs, progress.tally
    seen, first = {item.name for item in report.items}, not progress.chunks
    if job == "arena":
        progress.agent = agent = progress.agent or jobs.poller.register(report)
        windows = [] if report.ended else jobs.poller.due(agent, seen, report)
        variant = app.served.get(Deadline(60))
        return [LiveChunk(part, agent, variant) for part in _parts(windows, _FORECASTS_PER_CHUNK)]
    if not first:
        return []
    if job == "metaculus":
        return _metaculus_chunks(app, order, report)
    tasks = []
    if job == "shadow":
        report.merge(jobs.generator.generate())
        tasks = jobs.shadow.due(app.shadow_variants())
    return [
        *(LiveChunk(turns=part) for part in _parts(tasks, _FORECASTS_PER_CHUNK)),
        *(LiveChunk(events=part) for part in _parts(jobs.resolver.due(report), _RESULTS_PER_CHUNK)),
    ]


def _metaculus_chunks(app: App, order: dict[str, Any], report: JobReport) -> list[LiveChunk]:
    names, days = (
        str(order.get("tournament") or "").replace(",", " ").split(),
        order.get("again_after_days") or 0,
    )
    if not names or not isinstance(days, int | float) or not 0 <= days <= 1000:
        raise InputError(
            'tournament: give it as {"job": "metaculus", "tournament": "SLUG", "again_after_days": 0}'
        )
    due = app.scheduled_jobs.tournaments.due(names, timedelta(days=days), report)
    variant = app.served.get(Deadline(60))
    return [LiveChunk(variant=variant, asked=part) for part in _parts(due, _FORECASTS_PER_CHUNK)]


def _work(app: App, folder: str, number: int, position: int) -> dict[str, Any]:
    """Run one chunk and store its report. A chunk that already has a report is not run again."""
    blobs, jobs, name = app.store.blobs, app.scheduled_jobs, f"{folder}/{number}/{position}"
    if blobs.get(f"{name}.done.json"):
        return {}
    chunk, ended = _load(app, LiveChunk, f"{name}.json"), blobs.get(f"{folder}/ended.json")
    report = JobReport(alarm=decode(JobReport, ended).alarm if ended else None)
    if chunk.variant:
        jobs.poller.answer(chunk.windows, chunk.agent, chunk.variant, report)
        jobs.tournaments.answer(chunk.asked, chunk.variant, report)
    jobs.shadow.forecast(chunk.turns, report)
    jobs.resolver.resolve(chunk.events, report)
    if report.ended and not ended:
        # The chunks still to come look here before they spend anything.
        blobs.put(f"{folder}/ended.json", encode(JobReport(alarm=report.alarm)))
    brief = [JobItem(item.name, item.state, item.detail) for item in report.items]
    blobs.put(f"{name}.done.json", encode(JobReport(brief, report.warnings, report.alarm)))
    return {}


def _progress_after(app: App, folder: str, number: int) -> PassProgress:
    """Load a wave's progress, and add the reports of its chunks."""
    if not number:
        return PassProgress()
    progress = _load(app, PassProgress, f"{folder}/{number}/progress.json")
    for position, names in enumerate(progress.chunks):
        done = app.store.blobs.get(f"{folder}/{number}/{position}.done.json")
        lost = JobReport([JobItem(name, ItemState.NOT_RUN, "its chunk failed") for name in names])
        progress.tally.merge(decode(JobReport, done) if done else lost)
    return progress


def _finish(app: App, job: str, report: JobReport) -> dict[str, Any]:
    """Return and log the summary of the pass, and count a metric if an operator is needed."""
    is_a_venue = job in ("arena", "metaculus")
    if not is_a_venue:
        app.scheduled_jobs.resolver.refresh()
    failed = [item for item in report.items if item.state is ItemState.FAILED]
    failures = [f"{item.name}: {item.detail}"[:500] for item in failed]
    result: dict[str, Any] = {
        "status": report.status,
        "counts": report.counts,
        "failures": failures[:_MAX_SHOWN],
    }
    result |= warnings_as_json(report.warnings[:_MAX_SHOWN])
    if report.alarm:
        result |= {"error": report.alarm.code, "cause": report.alarm.message}
    many_failed = is_a_venue and len(failures) >= _MANY_FAILURES
    if report.alarm or (many_failed and ItemState.SUBMITTED not in report.counts):
        count("LiveHalts")
    logger.info("pass", job=job, **result)
    return result


def _load(app: App, kind: type[T], key: str) -> T:
    stored = app.store.blobs.get(key)
    if stored is None:
        raise StoreError(f"{app.store.blobs.location(key)} is missing")
    return decode(kind, stored)


def _parts(items: Sequence[T], size: int) -> list[tuple[T, ...]]:
    return [tuple(items[start : start + size]) for start in range(0, len(items), size)]
