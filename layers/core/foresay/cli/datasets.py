"""Defines `foresay datasets` and its subcommands."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foresay.cli.common import (
    AsJson,
    OnStack,
    has_no_subcommand,
    open_app,
    print_err,
    print_json,
    print_out,
    print_table,
    reads_files,
    warn,
)
from foresay.datasets.options import DEFAULT_OPTIONS, ReadOptions
from foresay.domain.errors import warnings_as_json
from foresay.storage.outputs import check_writable, write_file

if TYPE_CHECKING:
    from foresay.datasets.catalog import DatasetInfo
    from foresay.datasets.preview import Preview, QuestionPreview
    from foresay.domain.question import Dataset

app = typer.Typer(help="List, pull, check and store datasets.", invoke_without_command=True)

PULL_SECONDS = 900

PathOrName = Annotated[str, typer.Argument(help="A file, a folder or a stored name.")]


@app.callback()
def default(context: typer.Context, stack: OnStack = None, as_json: AsJson = False) -> None:
    if has_no_subcommand(context):
        list_datasets(stack, as_json)


@app.command("list")
def list_datasets(stack: OnStack = None, as_json: AsJson = False) -> None:
    """List the stored datasets, and the public ones that can be pulled."""
    from foresay.datasets.public import PUBLIC

    catalog = open_app(stack).catalog
    stored = catalog.listing()
    names = {info.name for info in stored}
    copied = [name for name in catalog.names() if name not in names]
    public = [
        {"name": name, "about": entry.about, "credit": entry.credit, "pulled": name in names}
        for name, entry in PUBLIC.items()
    ]
    if as_json:
        print_json({"datasets": stored, "copied_in": copied, "public": public})
        return
    if stored or copied:
        rows: list[tuple[object, ...]] = [(info.name, info.kind, info.resolved, info.open) for info in stored]
        rows += [(name, "copied in", None, None) for name in copied]
        print_table(("dataset", "format", "resolved", "open"), rows)
    else:
        print_out("No datasets are stored yet. `foresay datasets add PATH` stores your own.")
    absent = [(entry["name"], entry["about"], entry["credit"]) for entry in public if not entry["pulled"]]
    if absent:
        print_out("\nTo fetch with `foresay datasets pull NAME`:")
        print_table(("name", "holds", "credit"), absent)


@app.command()
def pull(name: str, stack: OnStack = None, as_json: AsJson = False) -> None:
    """Fetch a public dataset and store it under its name."""
    from foresay.datasets.public import PUBLIC
    from foresay.datasets.pull import pull as pull_dataset
    from foresay.runtime.deadline import Deadline

    opened = open_app(stack)
    print_err(f"Fetching {name}…")
    info = pull_dataset(name, opened.http, opened.catalog, Deadline(PULL_SECONDS))
    _report(info, opened.catalog.load(info.name), "Stored ", as_json)
    if info.name in PUBLIC:
        print_err(f"Credit: {PUBLIC[info.name].credit}")


@app.command()
@reads_files
def check(
    dataset: PathOrName,
    reading: ReadOptions = DEFAULT_OPTIONS,
    as_json: AsJson = False,
) -> None:
    """Read a dataset and show how it was understood, storing nothing."""
    from foresay.datasets.catalog import describe
    from foresay.datasets.preview import preview

    options = replace(reading, warn=None)
    found, understood = preview(lambda watched: open_app(options=watched).catalog.find(dataset), options)
    _report(describe(found), found, "", as_json, understood)


@app.command()
@reads_files
def add(
    path: Annotated[Path, typer.Argument(help="A dataset file or folder.")],
    name: Annotated[str | None, typer.Option(help="What to call it; by default, the file's name.")] = None,
    overwrite: Annotated[bool, typer.Option("--replace", help="Replace a dataset of that name.")] = False,
    reading: ReadOptions = DEFAULT_OPTIONS,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Store a file or folder under a name."""
    from foresay.datasets.catalog import default_name
    from foresay.datasets.preview import preview
    from foresay.datasets.reading import read_dataset

    options = replace(reading, warn=None)
    dataset, _ = preview(lambda watched: read_dataset(path, watched), options)
    name = default_name(dataset) if name is None else name
    info = open_app(stack).catalog.save(name, dataset, overwrite=overwrite)
    _report(info, dataset, "Stored ", as_json)


@app.command()
@reads_files
def sheet(
    dataset: PathOrName,
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    reading: ReadOptions = DEFAULT_OPTIONS,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Write the open questions as a sheet for people to fill in, which `score --humans` reads."""
    from foresay.datasets.forecasts.exports import question_sheet

    check_writable(out, inputs=[dataset])
    found = open_app(stack, reading).catalog.find(dataset)
    warn(found.warnings)
    cases = found.cases
    write_file(out, question_sheet(cases))
    count = len({case.question.id for case in cases if case.resolution is None})
    if as_json:
        print_json({"out": str(out), "n_questions": count})
    else:
        print_out(f"Wrote {out}. Open questions: {count:,}")


def _report(
    info: "DatasetInfo", dataset: "Dataset", verb: str, as_json: bool, preview: "Preview | None" = None
) -> None:
    warn(dataset.warnings)
    if as_json:
        understood = {"columns": preview.columns, "questions": preview.questions} if preview else {}
        print_json(
            asdict(info) | {"left_out": dataset.left_out, **warnings_as_json(dataset.warnings)} | understood
        )
        return
    print_out(f"{verb}{info.name} ({info.kind}): {info.resolved:,} resolved, {info.open:,} open")
    for reason, count in dataset.left_out.items():
        print_out(f"  left out, {reason}: {count:,}")
    if preview:
        _print_preview(preview)


def _print_preview(preview: "Preview") -> None:
    read = [(theirs, ours) for theirs, ours in preview.columns.items() if ours]
    if read:
        print_out("")
        print_table(("in the file", "read as"), read)
    print_out("")
    headings = ("id", "title", "outcomes", "result", "closes", "as of", "prices")
    print_table(headings, map(_question_row, preview.questions))


def _question_row(question: "QuestionPreview") -> tuple[object, ...]:
    from foresay.domain.text import clip

    texts = (question.id, question.title, " | ".join(question.outcomes) or question.scale, question.result)
    days = (when.date() if when else None for when in (question.close_time, question.as_of))
    prices = " | ".join(
        f"{question.prices[label]:g}" if label in question.prices else "-" for label in question.outcomes
    )
    return (
        *(clip(" ".join(text.split()), 50) for text in texts),
        *days,
        clip(prices, 30) if question.prices else None,
    )
