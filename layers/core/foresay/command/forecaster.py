"""The forecaster of a variant with `command`: it starts the program once, and takes its answer."""

import json
import os
import shlex
import tempfile
import time
from concurrent.futures import wait
from pathlib import Path
from typing import Any

from foresay.command import process
from foresay.command.environment import bot_environment
from foresay.command.gateway import Gateway
from foresay.command.process import MAX_OUTPUT_BYTES, Program
from foresay.command.serving import Serving
from foresay.command.tournament import Tournament
from foresay.domain.prediction import Prediction
from foresay.domain.question import Question
from foresay.domain.times import iso
from foresay.forecasting.context import Context, attempt_of
from foresay.forecasting.deferral import AwaitingBatch
from foresay.forecasting.registry import folder_of
from foresay.forecasting.supervision import ForecasterFailed
from foresay.runtime.outside_calls import Owner, current_owner, owned_by

_POLL_S = 0.05
# Calls that the bot makes together should go into the same batch.
_GATHERING_S = 0.3
_STDERR_CHARS = 950


def forecast(question: Question, ctx: Context) -> Prediction:
    """Run the variant's command on one question."""
    if "AWS_LAMBDA_FUNCTION_NAME" in os.environ:
        raise ForecasterFailed("a command runs only on your own machine")
    owner = current_owner()
    assert owner
    # The gateway's own connections are not the forecaster's.
    with owned_by(None), tempfile.TemporaryDirectory(prefix="foresay-bot-") as scratch:
        return _run(question, ctx, owner, Path(scratch))


def _run(question: Question, ctx: Context, owner: Owner, scratch: Path) -> Prediction:
    folder, log, isolated = folder_of(ctx.variant.forecaster), scratch / "log", process.can_isolate()
    asked = json.dumps(_as_json(question, ctx))
    log.touch()
    (scratch / "question").write_text(asked + "\n")
    given = [asked, question.title, question.rules, question.background]
    # A shell script may start Python for something else, and then write its prompts by the machine's date.
    serving = Serving(question, ctx, lambda: {"clock", "calls"} <= {*log.read_text().split()}, given)
    tournament = Tournament(question, ctx.today)
    with (scratch / "question").open("rb") as stdin:
        program = Program(folder, stdin, isolated=isolated)
    gateway = Gateway(program.port, serving, tournament)
    environment = bot_environment(
        folder, f"http://{gateway.address}", gateway.token, log, None if ctx.live else ctx.today
    )
    try:
        with gateway.serving():
            program.begin(
                shlex.split(ctx.variant.command), environment | {"FORESAY_DRY_RUN": "1" * owner.refuse}
            )
            problem = _wait_for(program, gateway, ctx)
    finally:
        program.end()
        # They are paid for, so they get to reach the journal.
        attempt_of(ctx).wait_for_calls()
        _record(log.read_text().splitlines(), serving, isolated, owner)
        attempt_of(ctx).log.replaced_models |= serving.replaced
        for text in (
            *gateway.notes,
            *(f"{name} was served by {ours}" for name, ours in serving.replaced.items()),
        ):
            ctx.warn(text, "gateway")
    answer = None if problem else _answer(program, tournament)
    if not answer:
        problem = (
            problem or "posted no forecast, and its last line was not JSON with probabilities or quantiles"
        )
        stderr = program.stderr.decode(errors="replace").strip()[-_STDERR_CHARS:]
        if stderr:
            ctx.warn(f"the command's stderr ends: {stderr}", "stderr")
            problem += f": {stderr.splitlines()[-1]}"
        raise ForecasterFailed(f"the command {problem}")
    return answer


def _wait_for(program: Program, gateway: Gateway, ctx: Context) -> str:
    """Wait until a program ends or must be ended, and return what went wrong, if anything did."""
    seconds = ctx.remaining
    while True:
        has_ended = bool(wait([program.ended], _POLL_S).done)
        if gateway.must_wait.is_set():
            time.sleep(_GATHERING_S)
            raise AwaitingBatch
        attempt_of(ctx).check(heed_stop=not has_ended)
        if program.written > MAX_OUTPUT_BYTES:
            return f"wrote more than {MAX_OUTPUT_BYTES:,} bytes"
        if has_ended:
            return f"exited with status {program.ended.result()}" if program.ended.result() else ""
        if ctx.remaining <= _POLL_S:
            return f"did not finish in {seconds:.3g} s"


def _answer(program: Program, tournament: Tournament) -> Prediction | None:
    if tournament.belief is not None:
        return Prediction(tournament.belief, "\n\n".join(tournament.comments))
    try:
        last = json.loads(program.stdout.rstrip().rpartition(b"\n")[2])
        return Prediction(last.get("quantiles") or last["probabilities"], last.get("rationale") or "")
    except (ValueError, AttributeError, KeyError, RecursionError):
        return None


def _record(reported: list[str], serving: Serving, isolated: bool, owner: Owner) -> None:
    """Say in the trace how the bot was given its date, and how it was kept from the network."""
    ctx = serving.ctx
    if not ctx.live:
        how = (
            "its Python clock was set to"
            if "clock" in reported and not serving.rewrote_dates
            else "the machine's date in its prompts was rewritten as"
        )
        ctx.note(f"The date: {how} the cutoff, {iso(ctx.today)}")
    hosts = list(
        dict.fromkeys(line.removeprefix("connect ") for line in reported if line.startswith("connect "))
    )[:5]
    if isolated:
        tried = f", such as to {', '.join(hosts)}" if hosts else ""
        ctx.note(f"The network: it had a private one, which prevented connections past the gateway{tried}")
    elif "watched" in reported:
        ctx.note("The network: its Python code was watched for connections past the gateway")
        owner.sightings.hosts = owner.sightings.hosts or tuple(hosts)
    else:
        ctx.warn(
            "The network: this system could neither prevent nor watch connections past the gateway",
            "network_unwatched",
        )


def _as_json(question: Question, ctx: Context) -> dict[str, Any]:
    """Return the question for a program's stdin. It has the keys that a request would give it."""
    scale, closes_at = question.scale, question.closes_at
    asked: dict[str, Any] = {
        name: getattr(question, name) for name in ("id", "title", "rules", "background", "category", "series")
    }
    asked |= {"today": iso(ctx.today), "close_time": closes_at and iso(closes_at)}
    if not scale:
        return asked | {"outcomes": question.labels, "labels": question.labels, "price": ctx.price}
    bounds = {
        name: None if value is None else scale.written(value)
        for name, value in (("min", scale.low), ("max", scale.high))
    }
    return (
        asked
        | bounds
        | {"type": scale.kind}
        | {name: getattr(scale, name) for name in ("open_low", "open_high", "log", "unit")}
    )
