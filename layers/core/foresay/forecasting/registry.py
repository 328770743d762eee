"""Loads a forecaster from its name, with the settings that it declares and a hash of its code.

Ours and users' are found in the same way. A name is one of:

- a built-in, which is a module in `foresay.forecasters` with a function `forecast`;
- a name that an installed package registers under the entry point `foresay.forecasters`;
- `path/to/file.py:function` or `package.module:function`;
- the folder of a variant with `command`;
- the name that `register_function` gave to a function in this process.
"""

import ast
import dis
import functools
import hashlib
import importlib
import inspect
import pkgutil
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

from foresay.domain.errors import InputError
from foresay.domain.question import Question
from foresay.domain.records import digest
from foresay.domain.variant import Variant
from foresay.forecasting.commands import code_in
from foresay.runtime.outside_calls import Owner, Sightings, called_at_import, owned_by, start_watching

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from foresay.forecasting.context import Context


ENTRY_POINT_GROUP = "foresay.forecasters"
_BUILT_IN = "foresay.forecasters"
_RUNS_COMMANDS = "foresay.command.forecaster"
_IN_PROCESS = "<function>"
_SETTINGS = "foresay_settings"
_DEFAULT: str = Variant.model_fields["forecaster"].default

F = TypeVar("F", bound=Callable[..., Any])

Forecaster = Callable[[Question, "Context"], Any]
"""A function, plain or async, that answers a question with a `Prediction` or just a belief."""

COMMAND = "<command>:"


@dataclass(frozen=True, slots=True)
class Loaded:
    """A forecaster that is ready to call."""

    function: Forecaster
    source_hash: str = ""
    """A digest of its code. It is empty for a built-in, whose code has the package's version."""
    sightings: Sightings = field(default_factory=Sightings)
    """The hosts that its code has called by itself. The forecasters of one imported module share them."""

    @property
    def built_in(self) -> bool:
        """Return whether it is one of ours."""
        return not self.source_hash

    @property
    def settings(self) -> type[Variant]:
        """The class that declares its settings. One that declares none accepts the default forecaster's."""
        function = self.function.func if isinstance(self.function, functools.partial) else self.function
        return getattr(function, _SETTINGS, None) or load_forecaster(_DEFAULT).settings

    @property
    def declares_settings(self) -> bool:
        return self.built_in or self.settings is not load_forecaster(_DEFAULT).settings


_VARIANTS_KEPT = 100
_with_settings: dict[int, tuple[Variant, Variant]] = {}
_functions: dict[str, Loaded] = {}
_loaded: dict[tuple[str, str], Loaded] = {}
_sightings: dict[str | int, Sightings] = {}
"""By the name of an imported module, or by the id of a function or object that a program gave."""
_holders: list[object] = []
"""Keeps those functions and objects, so that their ids are not used again."""
_importing = threading.RLock()


def load_forecaster(name: str) -> Loaded:
    """Import a forecaster as its code stands now. Whatever goes wrong is an `InputError`."""
    if name in built_in_forecasters():
        module = importlib.import_module(f"{_BUILT_IN}.{name}")
        return _loaded.setdefault((name, ""), Loaded(module.forecast))
    if is_command(name):
        folder = folder_of(name)
        code = digest([(file.relative_to(folder), _hash_of_file(file)) for file in code_in(folder)])
        return _loaded.setdefault(
            (name, code), Loaded(importlib.import_module(_RUNS_COMMANDS).forecast, code)
        )
    if is_in_process(name):
        if name not in _functions:
            raise InputError("forecaster: it is a Python function, so only that program can run it")
        return _functions[name]
    place, attribute = _place_and_attribute(name)
    start_watching()
    try:
        with _importing:
            path = file_of(name)
            module_name = _module_name(path) if path else place
            sightings = _sightings.setdefault(module_name, Sightings())
            with owned_by(Owner(sightings)):
                module = _import_file(path, module_name) if path else importlib.import_module(place)
        function = functools.reduce(getattr, attribute.split("."), module)
    except (Exception, SystemExit) as error:  # noqa: BLE001 - importing runs the user's code
        raise InputError(f"forecaster: {name} cannot be imported: {_described(error)}") from None
    checked = _checked(function, name)
    # A package often defines the function in another file than the one that exports it.
    files = [Path(getattr(each, "__file__", None) or "") for each in (module, inspect.getmodule(checked))]
    source_hash = digest(attribute, [_hash_of_file(file) for file in files if file.is_file()])
    if called_at_import and not sightings.hosts:
        imported = {name for file in files if file.suffix == ".py" for name in imports_of(file)}
        sightings.hosts = tuple({called_at_import[name] for name in imported & called_at_import.keys()})
    return _loaded.setdefault((name, source_hash), Loaded(checked, source_hash, sightings=sightings))


def forecaster_for(name: str, source_hash: str) -> Loaded:
    """Return the very code that a variant was resolved with, or raise `InputError` if it has changed."""
    loaded = _loaded.get((name, source_hash)) or load_forecaster(name)
    if loaded.source_hash != source_hash:
        raise InputError(f"forecaster: {name} has changed since this variant was made")
    return loaded


def takes(settings: type[Variant]) -> Callable[[F], F]:
    """Declare a forecaster's own settings, as the fields of a subclass of `Variant`.

    Variants then set them as they do any other, they are checked before a run, and `ctx.variant` has them.

    Example:
        class Settings(foresay.Variant):
            weight: float = pydantic.Field(0.5, ge=0, le=1, description="The weight on the price.")

        @foresay.takes(Settings)
        def forecast(question, ctx): ...
    """
    if not (isinstance(settings, type) and issubclass(settings, Variant)):
        raise InputError("takes: give it a subclass of foresay.Variant")
    if "method" in settings.model_fields:
        raise InputError("takes: `method` had another meaning in stored variants, so choose another name")

    def declare(function: F) -> F:
        setattr(function, _SETTINGS, settings)
        return function

    return declare


def with_own_settings(variant: Variant) -> Variant:
    """Return a copy of a variant in its forecaster's own class, which adds that forecaster's defaults."""
    declared = forecaster_for(variant.forecaster, variant.source_hash).settings
    return declared.model_validate(settings_and_options(variant.model_dump(), declared))


def shared_settings(variant: Variant) -> Variant:
    """Return `with_own_settings(variant)`, made once for the forecasts of a run."""
    if id(variant) not in _with_settings and len(_with_settings) > _VARIANTS_KEPT:
        _with_settings.clear()
    # The variant is kept too, so that its id is not used again.
    found = _with_settings.get(id(variant)) or (variant, with_own_settings(variant))
    _with_settings[id(variant)] = found
    return found[1]


def settings_and_options(settings: dict[str, Any], declared: type[Variant]) -> dict[str, Any]:
    """Return settings, with any that a forecaster declares and that were given under `options`."""
    options, own = settings.get("options"), declared.model_fields.keys() - Variant.model_fields.keys()
    if not isinstance(options, dict) or own.isdisjoint(options):
        return settings
    # A user's own options are not the default forecaster's settings, even if they have the same names.
    if declared is load_forecaster(_DEFAULT).settings:
        return settings
    return {name: value for name, value in options.items() if name in own} | settings


@functools.cache
def built_in_forecasters() -> tuple[str, ...]:
    """Return the names of our own forecasters."""
    return tuple(module.name for module in pkgutil.iter_modules(importlib.import_module(_BUILT_IN).__path__))


def registered_forecasters() -> dict[str, "EntryPoint"]:
    """Return the forecasters that installed packages register, by name."""
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in entry_points(group=ENTRY_POINT_GROUP)}


def is_import_path(name: str) -> bool:
    """Return whether a name says where code is, and does not merely pick from what is installed."""
    return ":" in name


def is_in_process(name: str) -> bool:
    """Return whether a name stands for a function that exists only in this process."""
    return name.startswith(f"{_IN_PROCESS}:")


def is_command(name: str) -> bool:
    """Say whether a forecaster's name stands for a program."""
    return name.startswith(COMMAND)


def folder_of(name: str) -> Path:
    """Return the folder that a command runs in."""
    return Path(name.removeprefix(COMMAND))


def file_of(name: str) -> Path | None:
    """Return the file in `path/to/file.py:function`, or None for any other kind of name."""
    place = name.rpartition(":")[0]
    return Path(place).expanduser() if place.endswith(".py") else None


def module_of(variant: Variant) -> str:
    """Name the module that a variant's forecaster is from, without importing it. A built-in gives ""."""
    if not variant.is_users_own:
        return ""
    try:
        return _place_and_attribute(variant.forecaster)[0]
    except InputError:
        return variant.forecaster  # Its package is not installed here.


def outside_hosts(variant: Variant) -> tuple[str, ...]:
    """Return the hosts that a variant's code has been seen to call by itself, in this process."""
    name = variant.forecaster
    loaded = _functions.get(name) or _loaded.get((name, variant.source_hash))
    return loaded.sightings.hosts if loaded else ()


def register_function(function: Forecaster, label: str) -> str:
    """Return a name under which this process can load a function. `label` tells copies apart."""
    start_watching()
    inner = function.func if isinstance(function, functools.partial) else function
    # A notebook is one module for good, so a function that is written anew there starts with a clean record.
    holder = getattr(inner, "__self__", inner)
    if id(holder) not in _sightings:
        _sightings[id(holder)] = Sightings()
        _holders.append(holder)
    loaded = Loaded(_checked(function, label), function_hash(function), sightings=_sightings[id(holder)])
    module = getattr(inner, "__module__", "")
    name = f"{_IN_PROCESS}:{module}:{digest(label, loaded.source_hash)[:12]}"
    _functions[name] = loaded
    return name


def _place_and_attribute(name: str) -> tuple[str, str]:
    place, _, attribute = (name if is_import_path(name) else _entry_point(name)).rpartition(":")
    return place, attribute


def _entry_point(name: str) -> str:
    registered = registered_forecasters()
    if name not in registered:
        known = ", ".join([*built_in_forecasters(), *registered])
        raise InputError(
            f"forecaster: {name!r} is neither FILE.py:FUNCTION, MODULE:FUNCTION nor one of {known}"
        )
    return f"{registered[name].module}:{registered[name].attr or 'forecast'}"


def _module_name(path: Path) -> str:
    """Return the name under which a file is imported, which differs for each version of it."""
    return f"foresay_user_{path.stem}_{digest(str(path), _hash_of_file(path))[:12]}"


def _import_file(path: Path, name: str) -> ModuleType:
    """Run a file as the module of this name, unless that has been done."""
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        # As for a script, the modules beside it can be imported. They come last, so they hide nothing.
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        try:
            # Compiled here, since cached bytecode can miss an edit made within the same second.
            exec(compile(path.read_bytes(), str(path), "exec"), module.__dict__)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _checked(function: Any, name: str) -> Forecaster:
    try:
        inspect.signature(function).bind("question", "ctx")
    except (TypeError, ValueError):
        raise InputError(f"forecaster: {name} must be a function of (question, ctx)") from None
    checked: Forecaster = function
    return checked


def _described(error: BaseException) -> str:
    """Return an error's type and message, and the last line outside Foresay that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [each for each in frames if each.filename != __file__ and "importlib" not in each.filename]
    where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{where if not isinstance(error, OSError) else ''}"


def imports_of(file: Path) -> Iterator[str]:
    """Yield the name of each module that a Python file imports."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module


def _hash_of_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def function_hash(function: Any) -> str:
    """Return a digest of a function's code, and of the plain values and helpers that it uses.

    A resume notices an edit to a function by it.
    """
    if isinstance(function, functools.partial):
        return digest(function_hash(function.func), _plain((*function.args, *function.keywords.items())))
    if not hasattr(function, "__code__"):
        function = type(function).__call__
    return digest(*_descriptions(function, seen=set()))


def _descriptions(function: Any, seen: set[Any]) -> Iterator[str]:
    """Describe a function, and then each function of the same module or notebook that it names."""
    code = getattr(function, "__code__", None)
    if code is None or code in seen:
        return
    seen.add(code)
    namespace = function.__globals__
    names = sorted(_names(code, "LOAD_GLOBAL") - _names(code, "STORE_GLOBAL"))
    used = [cell.cell_contents for cell in function.__closure__ or ()]
    used += [namespace[name] for name in names if name in namespace]
    yield _plain((code, *used, function.__defaults__))
    for value in used:
        if isinstance(value, FunctionType) and value.__globals__ is namespace:
            yield from _descriptions(value, seen)


def _names(code: CodeType, operation: str) -> set[str]:
    """Return the names to which some code, or any that is nested in it, applies an operation."""
    names = {each.argval for each in dis.get_instructions(code) if each.opname == operation}
    return names.union(*(_names(inner, operation) for inner in code.co_consts if isinstance(inner, CodeType)))


def _plain(value: object) -> str:
    """Describe a value in a way that is the same in every process. Mutable ones count by type alone."""
    if isinstance(value, CodeType):
        return _plain((value.co_code, value.co_names, value.co_consts))
    if isinstance(value, tuple):
        return f"({','.join(map(_plain, value))})"
    return repr(value) if isinstance(value, str | bytes | int | float | None) else type(value).__name__
