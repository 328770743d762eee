"""The `foresay probe` command, which tests whether search providers honour date filters."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foresay.cli.common import (
    AsJson,
    open_app,
    print_err,
    print_json,
    print_out,
    print_table,
)
from foresay.domain.errors import FieldError, InputError, StoreError
from foresay.storage.outputs import check_writable, write_file

if TYPE_CHECKING:
    from foresay.research.probe import Replies


def probe(
    provider: Annotated[
        str, typer.Option(help="A search provider's name; all with a key by default.")
    ] = "auto",
    as_of: Annotated[str | None, typer.Option(help="The window's end. [default: 90 days ago]")] = None,
    query: Annotated[
        list[str] | None, typer.Option(help="Your own topics, instead of the built-in four.")
    ] = None,
    max_usd: Annotated[float, typer.Option(min=0, max=1000)] = 1.0,
    save: Annotated[Path | None, typer.Option(help="Keep the replies in this file.")] = None,
    saved: Annotated[
        Path | None, typer.Option("--from", help="Recompute from saved replies, for free.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure whether search providers honour a date window, by topic and setting."""
    from foresay.datasets.files import read_file
    from foresay.domain.records import decode, encode
    from foresay.research.probe import Replies, findings

    check_writable(save, "save")
    try:
        if saved:
            replies = decode(Replies, read_file(saved).data)
        else:
            replies = _search(provider, as_of, query, max_usd)
    except StoreError as error:
        raise InputError(f"{saved}: is not a file that `foresay probe --save` wrote: {error}") from None
    if save:
        write_file(save, encode(replies))
    table = findings(replies)
    if as_json:
        print_json({"cutoff": replies.cutoff, "findings": table})
    else:
        print_table(
            ("provider", "topic", "setting", "before", "after", "undated", "honoured"),
            [
                (f.provider, f.topic, f.setting, f.before, f.after, f.undated)
                + (f.error if f.honoured is None else f"{f.honoured:.0%}",)
                for f in table
            ],
        )
        print_out("\nThese are the dates that pages claim. A page with an old date can still hold new facts.")
    if any(finding.error for finding in table):
        raise typer.Exit(1)


def _search(name: str, as_of: str | None, queries: list[str] | None, max_usd: float) -> "Replies":
    """Search each topic with each chosen provider, spending at most `max_usd`."""
    from datetime import timedelta

    from foresay.backtest.records import new_run_id
    from foresay.domain.cutoff import read_as_of
    from foresay.domain.errors import FatalError
    from foresay.research.probe import TOPICS, ProbeSample, Replies, collect
    from foresay.research.searching import PROVIDER_ADVICE, named_providers
    from foresay.runtime.meter import Meter
    from foresay.storage.ledger import Budget, micros

    app = open_app()
    now, known = app.clock.now(), app.harness.researcher.providers
    cutoff = now - timedelta(days=90) if as_of is None else read_as_of(as_of, now, "as_of")
    providers = [each for each in named_providers(known, name) if each.storable]
    if not providers:
        raise FieldError("provider", f"there is none that a benchmark may use; {PROVIDER_ADVICE}")
    meter = Meter(app.ledger, Budget(f"probe/{new_run_id(now)}", micros(max_usd), "--max-usd"))
    samples: list[ProbeSample] = []
    topics = {query: query for query in queries} if queries else TOPICS
    for provider in providers:
        for topic, query in topics.items():
            try:
                samples += collect(provider, topic, query, cutoff, meter)
            except FatalError as error:
                samples.append(ProbeSample(provider.name, topic, "all", (), str(error)))
                break
    print_err(f"Spent ${meter.micros / 1e6:.3f}.")
    return Replies(cutoff, now, tuple(samples))
