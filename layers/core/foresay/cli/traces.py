"""The `foresay traces` commands, which show the record of how each forecast was made."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foresay.cli.common import (
    AsJson,
    OnStack,
    has_no_subcommand,
    open_app,
    print_encoded,
    print_err,
    print_json,
    print_out,
    print_table,
)
from foresay.domain.errors import FieldError, InputError
from foresay.storage.outputs import write_file

if TYPE_CHECKING:
    from foresay.domain.trace import Step, Trace
    from foresay.storage.traces import TraceStore, TraceSummary

app = typer.Typer(help="List, show and export traces.", invoke_without_command=True)

OfRun = Annotated[str | None, typer.Option("--run", help="Only this run's.")]


@app.callback()
def default(context: typer.Context, stack: OnStack = None, as_json: AsJson = False) -> None:
    if has_no_subcommand(context):
        list_traces(stack=stack, as_json=as_json)


@app.command("list")
def list_traces(
    run: OfRun = None,
    status: Annotated[str | None, typer.Option(help="ok, degraded or fallback.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000)] = 20,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """List the newest traces."""
    from foresay.domain.forecast import Status
    from foresay.storage.traces import TraceFilter

    if status is not None and status not in list(Status):
        raise FieldError("status", f"{status!r} is not one of {', '.join(Status)}")
    wanted = TraceFilter(run, status=Status(status) if status else None)
    traces = _open_traces(stack, run).page(wanted, limit).traces
    if as_json:
        print_json({"traces": traces})
    elif not traces:
        print_out("No traces yet. `foresay predict` and `foresay replay` make them.")
    else:
        rows = [
            (t.trace_id, f"{t.created_at:%Y-%m-%d %H:%M}", t.variant, _status(t), t.title) for t in traces
        ]
        print_table(("trace", "made (UTC)", "variant", "status", "question"), rows)


@app.command()
def show(trace_id: str, stack: OnStack = None, as_json: AsJson = False) -> None:
    """Show everything that went into one forecast."""
    from foresay.domain.records import encode

    trace = open_app(stack).traces.get(trace_id)
    if as_json:
        print_encoded(encode(trace))
    else:
        _print_trace(trace)


@app.command()
def export(
    out: Annotated[Path | None, typer.Option(help="The file to write; stdout by default.")] = None,
    run: OfRun = None,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Write whole traces as JSON lines, newest first. A damaged or missing one is named and skipped."""
    from foresay.domain.records import encode

    skipped: list[str] = []
    found = _readable_traces(_open_traces(stack, run), run, skipped)
    if out:
        lines = [encode(trace) + b"\n" for trace in found]
        write_file(out, b"".join(lines))
        if as_json:
            print_json({"out": str(out), "n_traces": len(lines), "skipped": skipped})
        else:
            print_out(f"Wrote {len(lines):,} traces to {out}")
    elif as_json:
        print_json({"traces": list(found), "skipped": skipped})
    else:
        for trace in found:
            print_encoded(encode(trace))


def _readable_traces(traces: "TraceStore", run: str | None, skipped: list[str]) -> Iterator["Trace"]:
    """Yield each trace that can be read, and add the ids of the others to `skipped`."""
    from foresay.storage.traces import DamagedTrace, TraceFilter

    for summary in traces.summaries(TraceFilter(run)):
        try:
            yield traces.get(summary.trace_id)
        except (DamagedTrace, InputError) as error:
            skipped.append(summary.trace_id)
            print_err(f"Skipped {error}")


def _open_traces(stack: str | None, run: str | None) -> "TraceStore":
    """Open the trace store. An unknown run is refused, since it would look like a run with no traces."""
    foresay = open_app(stack)
    if run:
        foresay.runs.get(run)
    return foresay.traces


def _status(summary: "TraceSummary") -> str:
    return f"{summary.status}: {summary.diagnosis.problem}" if summary.diagnosis else summary.status


def _step_lines(step: "Step") -> list[str]:
    """Describe a step with its cost, and each of its attempts if it took several."""
    outcome = f"{step.outcome}, reused" if step.reused else step.outcome
    attempts = [
        f"         attempt {number}, ${charge.cost_micros / 1e6:.4f}: {charge.outcome}"
        for number, charge in enumerate(step.charges, 1)
        if len(step.charges) > 1
    ]
    return [f"${step.cost_micros / 1e6:.4f}  {step.kind} {step.subject} ({outcome})", *attempts]


def _print_trace(trace: "Trace") -> None:
    from foresay.domain.diagnosis import diagnose

    forecast, cutoff = trace.forecast, trace.cutoff
    found = diagnose(forecast.reasons, forecast.cause, forecast.setting)
    when = f"as of {cutoff.at:%Y-%m-%d %H:%M} UTC under {cutoff.policy}" if cutoff.at else "live"
    print_out(
        f"{trace.question.title}\n{forecast.variant}, {when}: {forecast.status} {' '.join(forecast.reasons)}"
    )
    print_out(f"{trace.seconds:.2f} s, ${forecast.cost_micros / 1e6:.4f}\n\n{forecast.rationale}")
    sections = {
        "Doubts": [doubt.explain() for doubt in forecast.doubts],
        "Cause": list(filter(None, (found.problem, found.cause, found.remedy))) if found else [],
        "Shape": [forecast.shape.describe()] if forecast.shape else [],
        "Probabilities": [f"{p:.4f}  {label}" for label, p in forecast.probabilities.items()],
        "Quantiles": [
            f"{level:>6}  {value}"
            for level, value in (forecast.quantiles.written().items() if forecast.quantiles else ())
        ],
        "Stages": [f"{s.start_s:6.2f} s +{s.seconds:.2f}  {s.name}" for s in trace.stages],
        "Steps": [line for step in trace.steps for line in _step_lines(step)],
        "Queries": [f"{q.provider}: {q.text} ({q.error or f'{q.hits} hits'})" for q in trace.queries],
        "Kept": [f"{e.tier} {e.kind}  {e.url or e.provider}" for e in trace.evidence],
        "Dropped": [f"{r.reason}  {r.url}" for r in trace.rejections],
        "Citations": [
            f"[{c.source}] {'supports' if c.supported else 'does not support'}: {c.sentence}"
            for c in trace.citations
        ],
        "Repairs": list(trace.repairs),
        "Warnings": list[str](trace.warnings),
    }
    for number, call in enumerate(trace.calls, 1):
        tokens = f"{call.input_tokens}+{call.output_tokens} tokens"
        answered = f"Reply ({call.error or call.parse_path}): {call.reply}"
        reply = f"No reply: {call.error}" if call.reply is None else answered
        sections[f"Call {number}: {call.role} on {call.model}, {tokens}"] = [
            *f"{call.prompt}\n\n{reply}".split("\n"),
            *call.repairs,
            *(f"{decision.written!r} -> {decision.matched!r}: {decision.how}" for decision in call.labels),
        ]
    for heading, lines in sections.items():
        if lines:
            print_out("\n  ".join([f"\n{heading}", *lines]))
