"""The `foresay trade` command, which trades on paper on Prophet Arena's track."""

from collections import Counter
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import typer

from foresay.cli.common import AsJson, open_app, print_err, print_json, print_out, print_table, warn
from foresay.cli.jobs import Workers
from foresay.domain.errors import FieldError, ForesayError, InputError, ServiceError

if TYPE_CHECKING:
    from foresay.trading.paper.records import Tick
    from foresay.trading.paper.track import NoTick
    from foresay.trading.paper.trader import Trader

Margin = Annotated[
    float | None, typer.Option(help="The edge that a contract needs beyond its fee. [default: 0.02]")
]
Stake = Annotated[float | None, typer.Option(help="Dollars on each trade. [default: 100]")]
Kelly = Annotated[float | None, typer.Option(help="Stake this fraction of Kelly instead, such as 0.25.")]

_ARENAS = "[default: the arena's limit]"


class Halted(ForesayError):
    """The experiment has lost as much as it may."""

    code = "halted"


def trade(
    slug: Annotated[str | None, typer.Option(help="The experiment's name. A known one is resumed.")] = None,
    variant: Annotated[str | None, typer.Option(help="The served one by default.")] = None,
    once: Annotated[bool, typer.Option("--once", help="Trade one tick if one is open, and stop.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show one tick on invented markets, with no key and no call.")
    ] = False,
    margin: Margin = None,
    stake: Stake = None,
    kelly: Kelly = None,
    max_per_market: Annotated[float | None, typer.Option(help=f"Dollars in one market. {_ARENAS}")] = None,
    max_gross: Annotated[float | None, typer.Option(help=f"Dollars in all markets. {_ARENAS}")] = None,
    max_positions: Annotated[int | None, typer.Option(help=f"Markets held at once. {_ARENAS}")] = None,
    max_trades_per_tick: Annotated[int | None, typer.Option(help=_ARENAS)] = None,
    max_trades_per_day: Annotated[int | None, typer.Option(help=_ARENAS)] = None,
    max_loss: Annotated[float | None, typer.Option(help="The loss that halts it. [default: 2000]")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Consider only this many, busiest first.")] = None,
    workers: Workers = 8,
    as_json: AsJson = False,
) -> None:
    """Trade with paper money on Prophet Arena's track."""
    if not find_spec("ai_prophet_core"):
        raise InputError("trade needs the arena's trading client: pip install 'foresay[trade]'")
    from ai_prophet_core import ruleset

    from foresay.api.trading import arena_trader, dry_run_trader
    from foresay.cli.common import warn_if_keyless
    from foresay.runtime.deadline import Deadline
    from foresay.storage.protocols import checked_name
    from foresay.trading.decision import read_strategy
    from foresay.trading.paper.risk import Caps

    strategy = read_strategy({"margin": margin, "stake": stake, "kelly": kelly, "fee_rate": ruleset.FEE_RATE})
    typed_caps = {
        "max_per_market": max_per_market,
        "max_gross": max_gross,
        "max_positions": max_positions,
        "max_trades_per_tick": max_trades_per_tick,
        "max_trades_per_day": max_trades_per_day,
        "max_loss": max_loss,
    }
    caps = Caps(**{name: value for name, value in typed_caps.items() if value is not None})
    app = open_app()
    named = app.variant(variant) if variant else None
    if dry_run:
        print_err("A dry run: the markets and the forecasts are invented, and no variant is run.")
        _run(dry_run_trader(app, strategy, caps, limit), once=True, as_json=as_json)
        return
    if slug is None:
        raise FieldError("slug", "name the experiment with --slug, or try --dry-run")
    chosen = named or app.served.get(Deadline(60))
    warn_if_keyless(app, variant)
    with arena_trader(app, checked_name(slug, "slug"), chosen, strategy, caps, limit, workers) as trader:
        _run(trader, once=once, as_json=as_json)


def _run(trader: "Trader", *, once: bool, as_json: bool) -> None:
    """Trade tick after tick until the experiment ends, or only one. Exit with 1 if any had a problem."""
    from foresay.trading.paper.track import NoTick

    ticks, reason = [], None
    while True:
        tick = trader.run_tick() if once else _run_tick_or_wait(trader)
        if isinstance(tick, NoTick):
            reason = tick.reason
            if once or tick.experiment_ended:
                break
            trader.clock.sleep(tick.retry_after_s)
            continue
        ticks.append(_summary(tick, trader.log.location(tick)))
        if not as_json:
            _print_tick(tick, trader.log.location(tick))
        warn(tick.problems)
        if tick.halted:
            raise Halted(
                f"trading is halted: the loss reached ${trader.log.worst_loss:,.2f}, and --max-loss is"
                f" ${trader.caps.max_loss:,.2f}. The positions are kept, and a higher --max-loss resumes it"
            )
        if once:
            break
    complete = not any(each["problems"] for each in ticks)
    if as_json:
        print_json({"status": "complete" if complete else "incomplete", "ticks": ticks, "reason": reason})
    elif reason:
        print_out(f"There is no tick to trade: {reason}")
    if not complete:
        raise typer.Exit(1)


def _run_tick_or_wait(trader: "Trader") -> "Tick | NoTick":
    """Run a tick. If the track fails, say so and ask for a short wait, since the tick can be resumed."""
    from foresay.trading.paper.track import RETRY_S, NoTick

    try:
        return trader.run_tick()
    except ServiceError as error:
        warn([f"{error}; trying again in {RETRY_S} s"])
        return NoTick(error.code, RETRY_S)


def _summary(tick: "Tick", trace: str) -> dict[str, object]:
    return {
        "tick_id": tick.tick_id,
        "equity_usd": tick.portfolio.equity,
        "decisions": Counter(each.reason for each in tick.decisions),
        "fills": tick.fills,
        "rejections": tick.rejections,
        "problems": tick.problems,
        "trace": trace,
    }


def _print_tick(tick: "Tick", trace: str) -> None:
    titles = {market.market_id: market.title[:80] for market in tick.candidates}
    print_out(f"Tick {tick.tick_id}: {len(titles):,} markets, equity ${tick.portfolio.equity:,.2f}")
    forecasts = {each.market_id: each.probability for each in tick.decisions}
    rows = [
        (
            titles[name],
            f"{forecasts[name]:.0%}",
            order.side,
            order.contracts,
            order.price,
            f"{order.edge:.3f}",
        )
        for name, order in tick.orders.items()
    ]
    if rows:
        print_table(("market", "forecast of Yes", "buy", "shares", "ask", "edge"), rows)
    passed = Counter(each.reason for each in tick.decisions if not each.order)
    if passed:
        print_out("Not traded: " + ", ".join(f"{count:,} {reason}" for reason, count in passed.items()))
    for rejection in tick.rejections:
        print_out(f"Rejected: {rejection.reason}")
    print_out(f"{len(tick.fills)} filled, {len(tick.rejections)} rejected. Trace: {trace}")
