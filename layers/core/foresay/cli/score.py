"""Defines `foresay score`, `compare` and `export`, which read forecasts that were already made."""

from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from foresay.cli.common import (
    AsJson,
    Encoding,
    OnStack,
    check_writable,
    open_app,
    print_json,
    print_out,
    warn,
    write_file,
)
from foresay.cli.tables import figure, print_details, print_report, verdict_line
from foresay.datasets.options import ReadOptions
from foresay.domain.errors import InputError

Forecasts = Annotated[str, typer.Argument(help="RUN, RUN:VARIANT, live[:VARIANT], or a forecasts file.")]
Against = Annotated[str | None, typer.Option(help="For a file: the dataset or actuals to score it against.")]


def _read_options(encoding: str | None) -> ReadOptions:
    # A file may be read more than once, and the cache prints its warning only the first time.
    return ReadOptions(encoding, cache(lambda line: warn([line])))


def score(
    forecasts: Forecasts,
    against: Against = None,
    humans: Annotated[
        str | None, typer.Option(help="Human forecasts to compare with: a file or a name.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Also write the HTML report to this file.")] = None,
    encoding: Encoding = None,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Score a run, or a forecasts file."""
    from foresay.cli.sides import read_side
    from foresay.datasets.files import located
    from foresay.datasets.forecasts.reading import read_humans
    from foresay.domain.records import to_jsonable
    from foresay.scoring.humans import against_humans
    from foresay.scoring.page import render_report
    from foresay.scoring.report import build_report

    check_writable(report, "report", inputs=(forecasts, against, humans))
    app = open_app(stack, _read_options(encoding))
    side = read_side(forecasts, against, app)
    people = None
    if humans:
        theirs = read_humans(humans, open_app(options=app.read_options).catalog)
        with located(humans):
            people = against_humans(side.graded, theirs)
    status = "incomplete" if side.n_not_run else "complete"
    built = build_report(side.name, [side], status=status, created_at=app.clock.now(), humans=people)
    scores = built.variants[side.name]
    warn([*scores.warnings, *(people.warnings if people else ())])
    if report:
        write_file(report, render_report(built).encode())
    if as_json:
        print_json(to_jsonable(scores) | ({"humans": people} if people else {}))
    else:
        print_report(built)
        print_details(scores)


def compare(
    a: Forecasts,
    b: Forecasts,
    against: Against = None,
    rule: Annotated[str | None, typer.Option(help="arena, single_binary or multiclass.")] = None,
    min_gain: Annotated[float, typer.Option(help="The least gain worth promoting.")] = 0.01,
    encoding: Encoding = None,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Compare B with A on the events that both cover. A negative difference means that B is better."""
    from foresay.cli.sides import read_side
    from foresay.scoring.compare import compare as paired

    app = open_app(stack, _read_options(encoding))
    first, second = read_side(a, against, app), read_side(b, against, app)
    complete = not (first.n_not_run or second.n_not_run)
    result = paired(first.graded, second.graded, rule=rule, min_gain=min_gain, complete=complete)
    warn([*first.warnings, *first.graded.warnings, *second.warnings, *second.graded.warnings])
    warn(result.warnings)
    if as_json:
        print_json(result)
        return
    print_out(f"A {figure(result.brier_a)}  {a}\nB {figure(result.brier_b)}  {b}\n\n{verdict_line(result)}")
    print_out(
        "\n".join([*result.reasons, f"The smallest difference it could detect: {figure(result.detectable)}"])
    )


def export(
    run: Annotated[str, typer.Argument(help="RUN or RUN:VARIANT.")],
    out: Annotated[Path, typer.Option(help="The file to write; for forecastbench, a folder.")],
    form: Annotated[str, typer.Option("--format", help="jsonl, prophet or forecastbench.")] = "jsonl",
    organization: Annotated[str, typer.Option(help="Named in a ForecastBench submission.")] = "Foresay",
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Write a run's forecasts for another tool."""
    from foresay.backtest.score import find_run_variant
    from foresay.datasets.forecasts import exports

    app = open_app(stack)
    stored, position = find_run_variant(run, app.runs)
    forecasts = app.runs.forecasts(stored)[position]
    if form == "forecastbench":
        sets = exports.forecastbench_submission(
            forecasts, organization, stored.entries[position].variant.name
        )
        files = {out / name: content for name, content in sets.items()}
        out.mkdir(parents=True, exist_ok=True)
    elif form == "prophet":
        files = {out: exports.prophet_submission(forecasts, app.clock.now())}
    elif form == "jsonl":
        files = {out: exports.forecast_lines(forecasts)}
    else:
        raise InputError(f"format: {form!r} is not jsonl, prophet or forecastbench", field="format")
    for path, content in files.items():
        write_file(path, content)
    if as_json:
        print_json({"files": list(map(str, files)), "n_forecasts": len(forecasts)})
    else:
        print_out(f"Wrote {len(forecasts):,} forecasts to {', '.join(map(str, files))}")
