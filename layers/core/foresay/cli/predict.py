"""The `foresay predict` command, which forecasts one event."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from foresay.cli.common import (
    AsJson,
    Encoding,
    open_app,
    print_err,
    print_json,
    print_out,
    print_table,
    read_options,
    warn,
    warn_if_keyless,
)
from foresay.domain.errors import InputError


def predict(
    file: Annotated[Path | None, typer.Argument(help="One event as JSON; - is stdin.")] = None,
    title: Annotated[str | None, typer.Option(help="The question, instead of a file.")] = None,
    outcome: Annotated[list[str] | None, typer.Option(help="Repeat for each; Yes and No by default.")] = None,
    kind: Annotated[
        str | None, typer.Option("--type", help="numeric, discrete or date, for no outcomes.")
    ] = None,
    low: Annotated[
        str | None, typer.Option("--min", help="The least that the number or date can be.")
    ] = None,
    high: Annotated[str | None, typer.Option("--max", help="The most that it can be.")] = None,
    unit: Annotated[str | None, typer.Option(help="The number's unit.")] = None,
    variant: Annotated[
        str | None, typer.Option(help="A name, a TOML file, or NAME:setting=value,...")
    ] = None,
    as_of: Annotated[str | None, typer.Option(help="Know nothing after this date or instant.")] = None,
    since: Annotated[str | None, typer.Option(help="Drop sources older than this date, or 180d.")] = None,
    shape: Annotated[
        str | None, typer.Option(help="How the outcomes relate: one_wins, at_most or independent.")
    ] = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Forecast one event."""
    from foresay.api.predicting import answer_event
    from foresay.domain.diagnosis import diagnose
    from foresay.live.reply import reply_body

    if (file is None) == (title is None) or (file and (outcome or kind or low or high or unit)):
        raise InputError("give either FILE, or --title with its outcomes or its scale", field="file")
    typed = {"title": title, "outcomes": outcome, "type": kind, "min": low, "max": high, "unit": unit}
    body = _read_event(file, encoding) if file else typed
    app = open_app()
    warn_if_keyless(app, variant)
    answer = answer_event(app, body, variant, as_of, since, shape)
    forecast = answer.forecast
    for doubt in forecast.doubts:
        print_err(f"doubt: {doubt.explain()}")
    warn(answer.warnings)
    found = diagnose(forecast.reasons, forecast.cause, forecast.setting)
    if found:
        print_err(f"{forecast.status}: {found.problem}. {found.remedy}".rstrip())
    if as_json:
        print_json(reply_body(answer))
        return
    if forecast.probabilities:
        rows = [(label, f"{p:.3f}", forecast.price.get(label)) for label, p in forecast.probabilities.items()]
        print_table(("outcome", "probability", "price"), rows)
    else:
        print_out(str(forecast.quantiles or "No forecast."))
    print_out(f"\n{forecast.rationale}\n")
    print_out(f"{forecast.status}, {forecast.variant}, ${forecast.cost_micros / 1e6:.4f}")
    print_out(f"Why: foresay traces show {forecast.trace_id}")


def _read_event(file: Path, encoding: str | None) -> Any:
    from foresay.datasets.files import MAX_BYTES, File, read_file
    from foresay.datasets.formats.arena import single_event

    given = File("stdin", sys.stdin.buffer.read(MAX_BYTES)) if str(file) == "-" else read_file(file)
    return single_event(given, read_options(encoding))
