"""Shows a run's progress on stderr, or in a notebook."""

import time
from collections.abc import Callable

from rich.console import Console
from rich.markup import escape
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from foresay.domain.text import clip
from foresay.wiring import App

_LINE_EVERY_S = 10


def is_interactive() -> bool:
    """Return whether a person is watching, at a terminal or in a notebook."""
    console = Console(stderr=True)
    return console.is_terminal or console.is_jupyter


def watch(app: App, run_id: str, ended: Callable[[], bool]) -> None:
    """Show a run's progress until `ended`, which should block briefly, returns True.

    A terminal gets a bar. Anywhere else gets a line every ten seconds, and one when a long wait begins.
    """
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    has_bar = console.is_terminal and not console.is_jupyter
    columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    last_printed, was_waiting = time.monotonic(), False
    with Progress(*columns, console=console, transient=True, disable=not has_bar) as bar:
        task = bar.add_task(run_id, total=None)
        while not ended():
            progress, state = app.runs.progress(run_id), app.runs.state(run_id)
            label, total = f"{run_id}: {progress.failed} fell back", state.planned if state else 0
            waiting = app.runs.waiting_for(run_id, app.clock.now())
            description = escape(f"{label}; {clip(waiting, 70)}" if waiting else label)
            bar.update(task, description=description, completed=progress.done, total=total or None)
            is_due = time.monotonic() - last_printed > _LINE_EVERY_S
            if (waiting and not was_waiting) or (is_due and not has_bar):
                line = f"{label}, {progress.done:,} of {total:,} done"
                console.print(f"{line}; {waiting}" if waiting else line, soft_wrap=True)
                last_printed = time.monotonic()
            was_waiting = bool(waiting)
