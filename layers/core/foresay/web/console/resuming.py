"""Whether the console can go on with a run, and what to type where it cannot."""

from foresay.backtest.config import ReplayConfig, read_config
from foresay.backtest.records import RunManifest
from foresay.datasets.catalog import LIVE
from foresay.domain.errors import InputError
from foresay.wiring import App


def reads_only_the_store(app: App, run: RunManifest) -> bool:
    return set(run.dataset_hashes) <= {LIVE, *app.catalog.names()}


def resumed_order(app: App, run: RunManifest, max_usd: object) -> ReplayConfig:
    """The variants go as the run stored them, so one that came from a file needs no file."""
    there = f"To resume it where it was started: `{run.order.command(run.run_id)}`"
    if not reads_only_the_store(app, run):
        raise InputError(f"run: {run.run_id} reads files, which the console may not. {there}", field="run")
    variants = [entry.variant.model_dump(mode="json", exclude_defaults=True) for entry in run.entries]
    order = read_config(run.order.model_dump() | {"variants": variants, "max_usd": max_usd})
    # Checked here, since a state machine that refused it would leave the run marked as dead.
    now = app.planner.plan(order, app.stored_names, check_keys=False).run.fingerprint
    if changed := [what for what, value in now.items() if run.fingerprint[what] != value]:
        raise InputError(f"run: {run.run_id} was made with another {changed[0]}. {there}", field="run")
    return order
