"""A pass over the arena or the shadow set, as a command reports it."""

from typing import TYPE_CHECKING, Annotated

import typer

from foresay.cli.common import print_err, print_json, print_out, print_table, warn
from foresay.domain.errors import InputError, KeyRejected

if TYPE_CHECKING:
    from foresay.domain.variant import Variant
    from foresay.live.job_report import JobItem, JobReport
    from foresay.wiring import App

Workers = Annotated[int, typer.Option(min=1, max=64, help="Forecasts at once.")]


def require_keys(app: "App", variants: "list[Variant]") -> None:
    """Else every forecast of the pass would be a fallback."""
    for variant in variants:
        try:
            for model in variant.all_models:
                app.models.require(model)
        except KeyRejected as missing:
            raise InputError(f"variant {variant.name}: {missing}", field="variant") from None


def show(tally: "JobReport", nothing: str) -> None:
    if rows := [
        (item.name, item.state, _detail(item), item.trace_id) for item in tally.items if item.state != "open"
    ]:
        print_table(("item", "state", "detail", "trace"), rows)
    print_out(
        ", ".join(f"{count:,} {state.replace('_', ' ')}" for state, count in tally.counts.items()) or nothing
    )


def complain(tally: "JobReport") -> None:
    warn(tally.warnings)
    if tally.alarm:
        print_err(f"error: {tally.alarm.message}")


def finish(tally: "JobReport", nothing: str, as_json: bool) -> None:
    """Exits 1 unless the pass is complete."""
    if as_json:
        result = {"status": tally.status, "counts": tally.counts, "items": tally.items}
        alarm = tally.alarm and {"error": {"code": tally.alarm.code, "message": tally.alarm.message}}
        print_json(result | {"warnings": list(dict.fromkeys(tally.warnings))} | (alarm or {}))
    elif tally.items or not tally.alarm:
        show(tally, nothing)
    complain(tally)
    if tally.status != "complete":
        raise typer.Exit(1)


def favourite(probabilities: dict[str, float]) -> str:
    label, probability = max(probabilities.items(), key=lambda pair: pair[1])
    return f"{label[:60]} {probability:.0%}"


def _detail(item: "JobItem") -> str:
    return "; ".join(filter(None, (favourite(item.probabilities) if item.probabilities else "", item.detail)))
