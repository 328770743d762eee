"""Notices when a user's code uses the network by itself.

Every piece of work has an owner: the user's code that began it, or nobody. The owner is a context variable,
so asyncio tasks inherit it, and it is handed on to new threads and to the jobs of a thread pool. A lookup, a
connection or a write to a socket is noted against the owner of the work that makes it.

This catches honest mistakes and is no sandbox. docs/forecasters.md says what it does not see.
"""

import functools
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

_MOST_HOSTS = 5
_ADDRESSED = frozenset({"socket.connect", "socket.sendto", "socket.sendmsg"})
_NETWORK = (socket.AF_INET, socket.AF_INET6)

T = TypeVar("T")


class OutsideCallRefused(PermissionError):
    """A user's code tried to use the network where it may not, as in a dry run."""


@dataclass
class Sightings:
    """The hosts that some code has been seen to call, in this process."""

    hosts: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Owner:
    """The user's code that some work is done for."""

    sightings: Sightings
    refuse: bool = False
    """True raises `OutsideCallRefused` before anything is sent. The host is noted either way."""


_owner: ContextVar[Owner | None] = ContextVar("owner", default=None)
_installing = threading.Lock()
called_at_import: dict[str, str] = {}
"""The host that each module called while it was imported. Whoever imports it later shares what it got."""


def current_owner() -> Owner | None:
    """Return the owner of the work that is running here."""
    return _owner.get()


@contextmanager
def owned_by(owner: Owner | None) -> Iterator[None]:
    """Count what a block does on the network against this owner, or with None against nobody."""
    token = _owner.set(owner)
    try:
        yield
    finally:
        _owner.reset(token)


def handed_on(job: Callable[..., T]) -> Callable[..., T]:
    """Return a job that keeps the present owner, whichever thread runs it."""
    return functools.partial(_run_for, _owner.get(), job)


def _run_for(owner: Owner | None, job: Callable[..., T], /, *args: Any, **keywords: Any) -> T:
    with owned_by(owner):
        return job(*args, **keywords)


def start_watching() -> None:
    """Watch the network from now on. Work that has no owner goes on as before."""
    with _installing:
        _install()


@functools.cache
def _install() -> None:
    import ssl
    from concurrent.futures import ThreadPoolExecutor
    from multiprocessing.pool import ThreadPool

    sys.addaudithook(_audit)
    # A write raises no audit event, and is all that a client does with a connection that it kept.
    for name in ("send", "sendall"):
        _wrap(socket.socket, name, _noting_write)
    for name in ("send", "write"):
        _wrap(ssl.SSLSocket, name, _noting_write)
    _wrap(threading.Thread, "start", _handing_on_thread)
    # A pool's threads serve whoever comes, so each job has its own owner.
    _wrap(ThreadPoolExecutor, "submit", _handing_on_job)
    for name in ("apply_async", "_map_async", "imap", "imap_unordered"):
        _wrap(ThreadPool, name, _handing_on_job)


def _wrap(kind: type, name: str, wrapper: Callable[..., Any]) -> None:
    """Have a method's calls go to `wrapper`, which is given the method and then their arguments."""
    method = getattr(kind, name)

    @functools.wraps(method)
    def wrapped(*args: Any, **keywords: Any) -> Any:
        return wrapper(method, *args, **keywords)

    setattr(kind, name, wrapped)


def _handing_on_thread(start: Callable[..., None], thread: threading.Thread) -> None:
    if _owner.get():
        thread.run = handed_on(thread.run)  # type: ignore[method-assign]
    start(thread)


def _handing_on_job(submit: Callable[..., T], pool: object, /, *args: Any, **keywords: Any) -> T:
    if args:
        args = (handed_on(args[0]), *args[1:])
    elif "func" in keywords:
        keywords["func"] = handed_on(keywords["func"])
    return submit(pool, *args, **keywords)


def _noting_write(write: Callable[..., T], connection: socket.socket, /, *args: Any, **keywords: Any) -> T:
    owner = _owner.get()
    if owner and connection.family in _NETWORK:
        _note_address(owner, connection, None)
    return write(connection, *args, **keywords)


def _audit(event: str, args: tuple[Any, ...]) -> None:
    # This uses no global, since the hook is still called once they are cleared, as Python exits.
    if not event.startswith("socket."):
        return
    if event == "socket.getaddrinfo":
        host, port = args[:2]
        # With no port, a program is only asking about a name, most often its own machine's.
        if host and port and (owner := _owner.get()):
            _note(owner, host, port, is_name=True)
    elif event in _ADDRESSED and args[0].family in _NETWORK and (owner := _owner.get()):
        _note_address(owner, *args)


def _note_address(owner: Owner, connection: socket.socket, address: tuple[Any, ...] | None) -> None:
    try:
        host, port = (address or connection.getpeername())[:2]
    except OSError:
        return  # It is not connected, so nothing can be sent.
    name = getattr(connection, "server_hostname", None)
    _note(owner, name or host, port, is_name=bool(name))


def _note(owner: Owner, host: str | bytes, port: object, *, is_name: bool) -> None:
    name = host.decode(errors="replace") if isinstance(host, bytes) else host
    called, hosts = f"[{name}]:{port}" if ":" in name else f"{name}:{port}", owner.sightings.hosts
    # A bare address after a name is most likely that name's.
    if called not in hosts and len(hosts) < _MOST_HOSTS and (is_name or not hosts):
        owner.sightings.hosts = (*hosts, called)
    for frame, _ in traceback.walk_stack(None):
        is_importing = getattr(frame.f_globals.get("__spec__"), "_initializing", False)
        if is_importing and frame.f_code.co_name == "<module>":
            called_at_import.setdefault(frame.f_globals["__name__"], called)
    if owner.refuse:
        raise OutsideCallRefused(f"a dry run refuses the forecaster's own call to {called}")
