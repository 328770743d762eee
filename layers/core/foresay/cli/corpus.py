"""The `foresay corpus` commands, which build and search dated collections of documents."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from foresay.cli.common import (
    AsJson,
    OnStack,
    open_app,
    print_err,
    print_json,
    print_out,
    print_table,
    reads_files,
    warn,
)
from foresay.datasets.options import DEFAULT_OPTIONS, ReadOptions
from foresay.domain.errors import FieldError, InputError

if TYPE_CHECKING:
    from foresay.research.corpus.library import Adding

app = typer.Typer(help="Dated collections that a replay can research in.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(help='A variant uses it with search = "corpus:NAME".')]
_PROGRESS_EVERY_S = 5

T = TypeVar("T")


@app.command()
@reads_files
def add(
    name: Name,
    paths: Annotated[
        list[Path], typer.Argument(help="JSONL, CSV, Parquet or WARC files, or folders of them.")
    ],
    trust_published: Annotated[
        bool, typer.Option("--trust-published", help="Date a text by its publication, in the tier dated.")
    ] = False,
    reading: ReadOptions = DEFAULT_OPTIONS,
    as_json: AsJson = False,
) -> None:
    """Add documents. It can be stopped and run again, and adds nothing twice."""
    from foresay.research.corpus.files import DocumentFiles

    foresay = open_app()
    files = DocumentFiles(reading, foresay.clock.now(), trust_published)
    with foresay.corpora.adding(name) as adding:
        adding.add(_with_progress(files.documents(paths)))
    warn(files.bad_rows)
    if not adding.added + adding.known:
        raise InputError(": ".join(["no document could be read", *files.bad_rows[:1]]), field="paths")
    _print_added(adding, as_json, n_bad_rows=files.n_bad, bad_rows=files.bad_rows)
    if files.n_bad and not reading.skip_bad_rows:
        print_err(
            f"{files.n_bad:,} bad rows were not added. Mend them and add again, or accept that with"
            f" --skip-bad-rows"
        )
        raise typer.Exit(1)


@app.command()
def pull(
    source: Annotated[str, typer.Argument(help="wikipedia-events")],
    first: Annotated[str, typer.Option("--from", help="The first day.")],
    last: Annotated[str, typer.Option("--to", help="The last day.")],
    contact: Annotated[
        str, typer.Option(help="Your email or site. With one, Wikipedia allows 15 times the pace.")
    ] = "",
    as_json: AsJson = False,
) -> None:
    """Build a corpus from Wikipedia's Current events, with no key."""
    from foresay.domain.times import read_time
    from foresay.research.corpus import wikipedia

    foresay = open_app()
    now = foresay.clock.now()
    start, end = read_time(first, "from").first.date(), min(read_time(last, "to").first, now).date()
    if source != wikipedia.NAME:
        raise FieldError("source", f"only {wikipedia.NAME} can be pulled, not {source[:80]!r}")
    if start > end:
        raise FieldError("from", "is after --to, or in the future")
    if not (contact.isascii() and contact.isprintable()):
        raise FieldError("contact", "must be ASCII on one line")
    pace = wikipedia.PER_MINUTE_WITH_CONTACT if contact else wikipedia.PER_MINUTE
    site = wikipedia.CurrentEvents(
        foresay.http, foresay.rate_limit(wikipedia.SERVICE, "pages", pace), contact
    )
    with foresay.corpora.adding(source) as adding:
        site.pull(start, end, now, adding, lambda day: print_err(f"{day} is done"))
    _print_added(adding, as_json)


@app.command("list")
def list_corpora(stack: OnStack = None, as_json: AsJson = False) -> None:
    """List the corpora."""
    corpora = open_app(stack).corpora
    found = [corpora.get(name).summary() | {"bytes": corpora.size(name)} for name in corpora.names()]
    if as_json:
        print_json({"corpora": found})
    elif found:
        print_table(list(found[0]), [list(each.values()) for each in found])
    else:
        print_out("There is no corpus yet. `foresay corpus add` or `pull` makes one.")


@app.command()
def remove(name: Name, stack: OnStack = None, as_json: AsJson = False) -> None:
    """Delete a corpus. The files that it was made from stay."""
    open_app(stack).corpora.remove(name)
    print_json({"removed": name}) if as_json else print_out(f"Removed {name}")


@app.command()
def search(
    name: Name,
    query: str,
    as_of: Annotated[
        str | None, typer.Option(help="See only what was captured before this. [default: now]")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=100, help="How many results.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Search a corpus as a replay would at a cutoff."""
    from foresay.domain.text import well_formed
    from foresay.domain.times import iso, read_time

    foresay = open_app()
    cutoff = read_time(as_of, "as_of").first if as_of else foresay.clock.now()
    snapshot = foresay.corpora.open(foresay.corpora.get(name))
    found = snapshot.search(well_formed(query), limit, cutoff, with_dated=True)
    if as_json:
        print_json({"results": found})
        return
    for each in found:
        print_out(
            f"{each.score:.2f}  {iso(each.observed_at)}{' (dated)' * each.is_dated} "
            f" {each.url}\n{each.title}\n{each.text}\n"
        )
    if not found:
        print_out("Nothing matches.")


def _with_progress(items: Iterable[T]) -> Iterator[T]:
    shown_at = time.monotonic()
    for count, item in enumerate(items):
        if time.monotonic() - shown_at > _PROGRESS_EVERY_S:
            shown_at = time.monotonic()
            print_err(f"{count:,} documents read")
        yield item


def _print_added(adding: "Adding", as_json: bool, **more: Any) -> None:
    manifest = adding.manifest
    if as_json:
        print_json({"added": adding.added, "already_there": adding.known, **manifest.summary(), **more})
    else:
        print_out(
            f"Added {adding.added:,}, and {adding.known:,} were there already. {manifest.name} holds"
            f" {manifest.count:,}."
        )
