"""Opens the `App` that the commands and the public functions work with."""

from pathlib import Path

from foresay.datasets.options import DEFAULT_OPTIONS, ReadOptions
from foresay.settings import read_settings
from foresay.wiring import App


def open_app(stack: str | None = None, options: ReadOptions = DEFAULT_OPTIONS) -> App:
    """Build the `App` for this machine, or for a deployed stack if one is named.

    Settings come from the environment, and from `.env` in the working folder.
    """
    if stack is None:
        return App(read_settings(Path(".env")), own_files=True, read_options=options)
    from foresay.api.stacks import stack_settings

    return App(read_settings(Path(".env"), **stack_settings(stack)), read_options=options)
