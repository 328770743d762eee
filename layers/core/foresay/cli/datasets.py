"""Defines `foresay datasets` and its subcommands."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foresay.cli.common import (
    AsJson,
    Encoding,
    OnStack,
    check_writable,
    has_no_subcommand,
    open_app,
    print_err,
    print_json,
    print_out,
    print_table,
    warn,
    write_file,
)
from foresay.datasets.options import ReadOptions

if TYPE_CHECKING:
    from foresay.datasets.catalog import DatasetInfo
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
    from foresay.datasets import pull as public
    from foresay.runtime.deadline import Deadline

    opened = open_app(stack)
    print_err(f"Fetching {name}…")
    info = public.pull(name, opened.http, opened.catalog, Deadline(PULL_SECONDS))
    _report(info, opened.catalog.load(info.name), "Stored ", as_json)
    if info.name in public.PUBLIC:
        print_err(f"Credit: {public.PUBLIC[info.name].credit}")


@app.command()
def check(dataset: PathOrName, encoding: Encoding = None, as_json: AsJson = False) -> None:
    """Read a dataset and say what it holds, storing nothing."""
    from foresay.datasets.catalog import describe

    found = open_app(options=ReadOptions(encoding)).catalog.find(dataset)
    _report(describe(found), found, "", as_json)


@app.command()
def add(
    path: Annotated[Path, typer.Argument(help="A dataset file or folder.")],
    name: Annotated[str | None, typer.Option(help="What to call it; by default, the file's name.")] = None,
    encoding: Encoding = None,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Store a file or folder under a name, replacing any dataset of that name."""
    from foresay.datasets.catalog import default_name
    from foresay.datasets.reading import read_dataset

    dataset = read_dataset(path, ReadOptions(encoding))
    info = open_app(stack).catalog.save(default_name(dataset) if name is None else name, dataset)
    _report(info, dataset, "Stored ", as_json)


@app.command()
def sheet(
    dataset: PathOrName,
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    encoding: Encoding = None,
    stack: OnStack = None,
    as_json: AsJson = False,
) -> None:
    """Write the open questions as a sheet for people to fill in, which `score --humans` reads."""
    from foresay.datasets.forecasts.exports import question_sheet

    check_writable(out, inputs=[dataset])
    cases = open_app(stack, ReadOptions(encoding, lambda line: warn([line]))).catalog.find(dataset).cases
    write_file(out, question_sheet(cases))
    count = len({case.question.id for case in cases if case.resolution is None})
    if as_json:
        print_json({"out": str(out), "n_questions": count})
    else:
        print_out(f"Wrote {out}. Open questions: {count:,}")


def _report(info: "DatasetInfo", dataset: "Dataset", verb: str, as_json: bool) -> None:
    warn(dataset.warnings)
    if as_json:
        print_json(asdict(info) | {"left_out": dataset.left_out, "warnings": dataset.warnings})
        return
    print_out(f"{verb}{info.name} ({info.kind}): {info.resolved:,} resolved, {info.open:,} open")
    for reason, count in dataset.left_out.items():
        print_out(f"  left out, {reason}: {count:,}")
