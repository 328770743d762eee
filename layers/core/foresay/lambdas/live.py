"""The live state machine's steps. `plan` writes a round of batches, `work` does one, and so on until `plan`
finds no more. Everything but a few names travels through the bucket, since a state holds 256 KiB.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from foresay.domain.errors import InputError, StoreError
from foresay.domain.records import decode, digest, encode
from foresay.domain.variant import Variant
from foresay.lambdas.runtime import count, current_app, logger
from foresay.live.history.entries import OpenEvent
from foresay.live.job_report import WORKERS, ItemState, JobItem, JobReport
from foresay.live.shadow.forecaster import ShadowTask
from foresay.runtime.deadline import Deadline
from foresay.services.arena import Window
from foresay.wiring import App

JOBS = ("arena", "shadow", "resolve")
# Each round of the arena's lists up to 500 windows that the last could not see.
MAX_ROUNDS = 20
# A batch of forecasts is one wave, and results are looked up in turn. Either fits in 900 s.
_FORECASTS, _RESULTS = WORKERS, 25
_SHOWN, _MANY_FAILURES = 10, 3

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Batch:
    windows: tuple[Window, ...] = ()
    agent: str = ""
    variant: Variant | None = None
    turns: tuple[ShadowTask, ...] = ()
    events: tuple[OpenEvent, ...] = ()

    @property
    def names(self) -> list[str]:
        parts: tuple[Window | ShadowTask | OpenEvent, ...] = (*self.windows, *self.turns, *self.events)
        return [part.name for part in parts]


@dataclass
class Progress:
    """The pass so far. Each round stores its own, so that a repeated step starts from the same one."""

    tally: JobReport = field(default_factory=JobReport)
    agent: str = ""
    batches: list[list[str]] = field(default_factory=list)
    """The names in each batch of the last round."""


def handler(event: dict[str, Any], context: object) -> dict[str, Any]:
    app, folder = current_app(), f"live/manifests/{digest(event['execution'])}"
    if event["step"] == "work":
        return _work(app, folder, int(event["round"]), int(event["batch"]))
    job = event["order"].get("job") if isinstance(event["order"], dict) else None
    if job not in JOBS:
        raise InputError(
            f'job: start the machine with {{"job": NAME}}, one of {", ".join(JOBS)}', field="job"
        )
    return {"order": event["order"], **_plan(app, folder, job, int(event["round"]) + 1)}


def _plan(app: App, folder: str, job: str, number: int) -> dict[str, Any]:
    progress = _caught_up(app, folder, number - 1)
    batches = [] if progress.tally.ended or number > MAX_ROUNDS else _batches(app, job, progress)
    if not batches:
        return _finish(app, job, progress.tally)
    progress.batches = [batch.names for batch in batches]
    for position, batch in enumerate(batches):
        app.store.blobs.put(f"{folder}/{number}/{position}.json", encode(batch))
    app.store.blobs.put(f"{folder}/{number}/progress.json", encode(progress))
    manifest = f"{folder}/{number}/manifest.json"
    app.store.blobs.put(manifest, str(list(range(len(batches)))).encode())
    return {"status": "running", "round": number, "manifest": manifest}


def _batches(app: App, job: str, progress: Progress) -> list[Batch]:
    duties, tally = app.scheduled_jobs, progress.tally
    seen, first = {item.name for item in tally.items}, not progress.batches
    if job == "arena":
        progress.agent = agent = progress.agent or duties.poller.register(tally)
        windows = [] if tally.ended else duties.poller.due(agent, seen, tally)
        variant = app.served.get(Deadline(60))
        return [Batch(part, agent, variant) for part in _parts(windows, _FORECASTS)]
    if not first:
        return []
    turns = []
    if job == "shadow":
        tally.absorb(duties.generator.generate())
        turns = duties.shadow.due(app.shadow_variants())
    return [
        *(Batch(turns=part) for part in _parts(turns, _FORECASTS)),
        *(Batch(events=part) for part in _parts(duties.resolver.due(tally), _RESULTS)),
    ]


def _work(app: App, folder: str, number: int, position: int) -> dict[str, Any]:
    blobs, duties, name = app.store.blobs, app.scheduled_jobs, f"{folder}/{number}/{position}"
    if blobs.get(f"{name}.done.json"):
        return {}
    batch, ended = _load(app, Batch, f"{name}.json"), blobs.get(f"{folder}/ended.json")
    tally = JobReport(alarm=decode(JobReport, ended).alarm if ended else None)
    if batch.variant:
        duties.poller.answer(batch.windows, batch.agent, batch.variant, tally)
    duties.shadow.forecast(batch.turns, tally)
    duties.resolver.resolve(batch.events, tally)
    if tally.ended and not ended:
        # The batches still to come look here before they spend anything.
        blobs.put(f"{folder}/ended.json", encode(JobReport(alarm=tally.alarm)))
    brief = [JobItem(item.name, item.state, item.detail) for item in tally.items]
    blobs.put(f"{name}.done.json", encode(JobReport(brief, tally.warnings, tally.alarm)))
    return {}


def _caught_up(app: App, folder: str, number: int) -> Progress:
    if not number:
        return Progress()
    progress = _load(app, Progress, f"{folder}/{number}/progress.json")
    for position, names in enumerate(progress.batches):
        done = app.store.blobs.get(f"{folder}/{number}/{position}.done.json")
        lost = JobReport([JobItem(name, ItemState.NOT_RUN, "its batch failed") for name in names])
        progress.tally.absorb(decode(JobReport, done) if done else lost)
    return progress


def _finish(app: App, job: str, tally: JobReport) -> dict[str, Any]:
    if job != "arena":
        app.scheduled_jobs.resolver.refresh()
    failures = [f"{item.name}: {item.detail}"[:500] for item in tally.items if item.state is ItemState.FAILED]
    result: dict[str, Any] = {"status": tally.status, "counts": tally.counts, "failures": failures[:_SHOWN]}
    result["warnings"] = list(dict.fromkeys(tally.warnings))[:_SHOWN]
    if tally.alarm:
        result |= {"error": tally.alarm.code, "cause": tally.alarm.message}
    nothing_got_through = (
        job == "arena" and len(failures) >= _MANY_FAILURES and ItemState.SUBMITTED not in tally.counts
    )
    if tally.alarm or nothing_got_through:
        count("LiveHalts")
    logger.info("pass", job=job, **result)
    return result


def _load(app: App, kind: type[T], key: str) -> T:
    if (stored := app.store.blobs.get(key)) is None:
        raise StoreError(f"{app.store.blobs.location(key)} is missing")
    return decode(kind, stored)


def _parts(items: Sequence[T], size: int) -> list[tuple[T, ...]]:
    return [tuple(items[start : start + size]) for start in range(0, len(items), size)]
