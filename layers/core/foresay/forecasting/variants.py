"""Loads a variant from what a user typed: a name, a TOML file or a forecaster, with optional overrides.

`NameResolver` is the way in. It knows which files, and which datasets, its caller may name.
"""

import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePath
from typing import Any

from pydantic import ValidationError

from foresay.domain.errors import InputError
from foresay.domain.event import as_input_error
from foresay.domain.question import Dataset
from foresay.domain.variant import Variant
from foresay.forecasting.commands import check_command
from foresay.forecasting.registry import (
    COMMAND,
    Loaded,
    file_of,
    folder_of,
    is_command,
    is_import_path,
    is_in_process,
    load_forecaster,
    registered_forecasters,
    settings_and_options,
)
from foresay.services.search.table import check_search_setting
from foresay.storage.protocols import Blobs
from foresay.storage.text_files import decode_settings, packaged_text, read_toml

PROMPTS = ("forecast", "step_by_step")
_OVERRIDES = re.compile(r"^(.+?):(\s*[\w.]+\s*=.*)", re.DOTALL)
_FILLED_IN = ("name", "prompt_text", "source_hash")

MAX_FILE_BYTES = 200_000
_STORED = "variants/"


@dataclass(frozen=True, slots=True)
class VariantFiles:
    """The files that one caller's variants may come from."""

    read: Callable[[str], bytes | None]
    """It returns a variant's or a prompt's bytes, or None for a file that this caller may not name."""
    locate: Callable[[str], Path]
    """It returns the full path of a forecaster's file."""
    listed: Callable[[], list[str]]
    """It returns the names of the variant files that an operator has put in place."""
    may_name_code: bool = False
    """False for anything that came over HTTP. A variant file that `read` returns may always name code."""


@dataclass(frozen=True, slots=True)
class VariantFolders:
    """The two folders that only an operator writes to: the store's `variants`, and the deployed one."""

    blobs: Blobs
    home: Path
    deployed: Path

    def stored(self, *, may_name_code: bool = False) -> VariantFiles:
        """Return the files in these two folders."""
        return VariantFiles(self._read_stored, self._stored_path, self._listed, may_name_code)

    def own(self) -> VariantFiles:
        """Return any file on this machine, and failing that those in these two folders."""
        return VariantFiles(self._read_own, self._own_path, self._listed, may_name_code=True)

    def _listed(self) -> list[str]:
        names = [key.removeprefix(_STORED) for key in self.blobs.keys(_STORED)]
        names += [path.name for path in self.deployed.glob("*.toml")]
        return sorted({name for name in names if name.endswith(".toml")})

    def _read_stored(self, name: str) -> bytes | None:
        plain = name.isascii() and name.isprintable() and len(name) < 200 and not name.startswith("/")
        if not plain or ".." in name or "\\" in name:
            return None
        stored = self.blobs.get(f"{_STORED}{name}")
        return _read(self.deployed / name) if stored is None else stored

    def _read_own(self, name: str) -> bytes | None:
        own = _read(Path(name))
        return self._read_stored(name) if own is None else own

    def _stored_path(self, name: str) -> Path:
        stored = self.home / _STORED / name
        return stored if stored.is_file() else self.deployed / name

    def _own_path(self, name: str) -> Path:
        own, stored = Path(name).absolute(), self._stored_path(name)
        return stored if stored.is_file() and not own.is_file() else own


def _read(path: Path) -> bytes | None:
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError, RuntimeError):
        return None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path}: is larger than {MAX_FILE_BYTES:,} bytes")
    return content


@dataclass(frozen=True, slots=True)
class NameResolver:
    """Loads datasets and variants by name, from the places that one caller may read.

    The CLI may read the user's own files. The console and the stack may read only the store.
    """

    dataset: Callable[[str], Dataset]
    files: VariantFiles
    default_variant: Callable[[], str]
    """It names the variant for a caller who names none."""

    def variant(self, typed: str | dict[str, Any] | None = None) -> Variant:
        """Return the variant for a name or a dict of settings, or the default one for None."""
        if isinstance(typed, dict):
            return resolve_settings(typed, self.files)
        return resolve_variant(self.default_variant() if typed is None else typed, self.files)

    def reloaded(self, variant: Variant) -> Variant:
        """Return a stored variant with its forecaster's code as it is here and now.

        If that cannot be loaded, the variant is returned as it is, and each of its forecasts says why.
        """
        if not variant.is_users_own:
            return variant
        try:
            return self.variant(variant.model_dump(exclude={"source_hash"}, exclude_defaults=True))
        except InputError:
            return variant

    def available(self) -> tuple[list[Variant], list[str]]:
        """Return the variants that can be chosen by name, and why any others could not be loaded."""
        variants, problems = [], []
        for name in dict.fromkeys([*built_in(), *self.files.listed(), *registered_forecasters()]):
            try:
                variants.append(self.variant(name))
            except InputError as error:
                problems.append(str(error))
        return variants, problems


@cache
def built_in() -> dict[str, Any]:
    """Return the settings of each built-in variant, by name."""
    return read_toml(packaged_text("foresay.forecasting", "variants.toml"), "variants.toml")


def resolve_variant(typed: str, files: VariantFiles) -> Variant:
    """Load the variant that text such as "panel", "mine.toml:trials=3" or "mine.py:forecast" names."""
    found = _OVERRIDES.fullmatch(typed)
    base, typed_overrides = found.groups() if found else (typed, "")
    try:
        settings, overrides = _base_settings(base, files), _overrides(typed_overrides)
        _refuse_code(overrides, files)
        if "prompt" in overrides:
            settings.pop("prompt_text", None)
        return _completed(_merged(settings, overrides) | {"name": typed}, files)
    except InputError as error:
        raise InputError(f"variant {typed[:200]!r}: {error}", field="variant") from None


def resolve_settings(settings: dict[str, Any], files: VariantFiles) -> Variant:
    """Load a variant from a dict of the settings that a variant file holds, and its `name`."""
    _refuse_code(settings, files)
    return _completed(_extended(settings), files)


def for_a_stack(variant: Variant) -> Variant:
    """Return a variant whose forecaster's file has no folder, so that a stack finds its own copy."""
    if variant.command:
        message = (
            f"variant {variant.name}: a command runs only on this machine, where its program is installed"
        )
        raise InputError(f"{message}; leave out --stack", field="variant")
    if is_in_process(variant.forecaster):
        raise InputError(
            f"variant {variant.name}: a stack cannot run a function of this program. Put it in a file in"
            " layers/core/forecasters, deploy, and name it as FILE.py:FUNCTION",
            field="variant",
        )
    name = _relocated(variant.forecaster, lambda path: PurePath(path.name))
    return variant.model_copy(update={"forecaster": name})


def checked_variant(settings: dict[str, Any], loaded: Loaded) -> Variant:
    """Build a variant of a forecaster, raising an `InputError` that names an unknown or bad setting."""
    declared = loaded.settings
    own = [name for name in declared.model_fields if name not in Variant.model_fields]
    unknown = sorted(settings.keys() - declared.model_fields.keys())
    if unknown:
        known = ", ".join(name for name in declared.model_fields if name not in _FILLED_IN)
        whose = "" if loaded.declares_settings else ". A forecaster's own go under options"
        raise InputError(f"{unknown[0]} is not a setting; the settings are {known}{whose}", field="variant")
    try:
        typed = declared.model_validate(settings_and_options(settings, declared))
    except ValidationError as error:
        raise as_input_error(error) from None
    # What is stored must be readable without the forecaster's code, and its hash leaves defaults out.
    stated = typed.model_dump(mode="json", include=set(own) & settings.keys(), exclude_defaults=True)
    models = {name: value for name, value in typed if name in own and name.endswith("_model") and value}
    return Variant.model_validate(typed.model_dump(exclude=set(own)) | stated | models)


def _completed(settings: dict[str, Any], files: VariantFiles) -> Variant:
    """Import the forecaster, check the settings against it, and fill in the prompt's text."""
    named = str(settings.get("forecaster") or Variant.model_fields["forecaster"].default)
    name = _relocated(named, lambda path: files.locate(str(path)))
    if settings.get("command") or is_command(name):
        check_command(str(settings.get("command") or ""))
        # It runs beside the file that names it, or else here.
        place = files.locate(str(folder_of(name))) if is_command(name) else Path.cwd()
        name = COMMAND + str(place.parent if place.is_file() or place.suffix == ".toml" else place)
    loaded = load_forecaster(name)
    if "method" in settings:
        method = settings["method"]
        advice = "leave it out" if method == "model" else f'write forecaster = "{method!s:.40}" in its place'
        raise InputError(f"method is not a setting; {advice}")
    if settings.get("source_hash", "") not in ("", loaded.source_hash):
        raise InputError(
            f"forecaster: {named} is not the same code here as where this variant was made."
            " On a stack, copy it to layers/core/forecasters and deploy again",
            field="variant",
        )
    variant = checked_variant(settings | {"forecaster": name, "source_hash": loaded.source_hash}, loaded)
    if variant.searches and not variant.corpus:
        check_search_setting(variant.search)
    needs_prompt = (loaded.declares_settings and loaded.settings.needs_prompt) or variant.prompt != "forecast"
    if needs_prompt and not variant.prompt_text:
        return checked_variant(variant.model_dump() | {"prompt_text": _prompt(variant.prompt, files)}, loaded)
    return variant


def _refuse_code(settings: dict[str, Any], files: VariantFiles) -> None:
    if not files.may_name_code and "command" in settings:
        raise InputError(
            "command: a request cannot name one. Put its variant file in the store's variants folder",
            field="variant",
        )
    if not files.may_name_code and is_import_path(str(settings.get("forecaster") or "")):
        raise InputError(
            "forecaster: a request cannot name code to import. Name it in a variant file in the store's"
            " variants folder, or install a package that registers it",
            field="variant",
        )


def _relocated(forecaster: str, move: Callable[[Path], PurePath]) -> str:
    """Return a forecaster's name with its file moved, if it names a file."""
    path = file_of(forecaster)
    return f"{move(path).as_posix()}:{forecaster.rpartition(':')[2]}" if path else forecaster


def _base_settings(name: str, files: VariantFiles) -> dict[str, Any]:
    if name in built_in():
        return _extended(built_in()[name])
    if name.endswith(".py"):
        raise InputError(f"name the function in it too, as {name}:forecast")
    content = files.read(name)
    if content is not None:
        return _from_file(name, content)
    registered = registered_forecasters()
    names_a_function = is_import_path(name) and name.rpartition(":")[2].isidentifier()
    if name in registered or names_a_function:
        _refuse_code({"forecaster": name}, files)
        return {"forecaster": name}
    raise InputError(f"is neither a file nor one of {', '.join([*built_in(), *registered])}")


def _from_file(name: str, content: bytes) -> dict[str, Any]:
    table = read_toml(decode_settings(content, name), name)
    # The settings may stand under one heading, as they do in variants.toml.
    first = next(iter(table.values()), None)
    if len(table) == 1 and isinstance(first, dict):
        table = first
    folder, prompt, forecaster = PurePath(name).parent, table.get("prompt"), table.get("forecaster")
    if isinstance(prompt, str) and prompt not in PROMPTS:
        table["prompt"] = (folder / prompt).as_posix()
    if isinstance(forecaster, str):
        table["forecaster"] = _relocated(forecaster, lambda path: folder / path)
    # What `variants show` prints has both: an empty command, or a forecaster that is the command's folder.
    was_shown = forecaster and (not table.get("command") or is_command(str(forecaster)))
    if "command" in table and not was_shown:
        if forecaster:
            raise InputError("command: give it or forecaster, not both")
        table["forecaster"] = COMMAND + str(Path(name).expanduser())
    return _extended(table)


def _extended(table: dict[str, Any]) -> dict[str, Any]:
    """Return a table's settings on top of those of the built-in variant that it `extends`."""
    settings = dict(table)
    parent = settings.pop("extends", None)
    if parent is None:
        return settings
    if str(parent) not in built_in():
        raise InputError(f"extends: {parent!r} is not one of {', '.join(built_in())}")
    return _merged(_extended(built_in()[parent]), settings)


def _merged(settings: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Return settings with changes applied. A change to one option keeps the others."""
    before, after = settings.get("options"), changes.get("options")
    both = {"options": before | after} if isinstance(before, dict) and isinstance(after, dict) else {}
    return settings | changes | both


def _overrides(text: str) -> dict[str, Any]:
    pairs: dict[str, Any] = {}
    for entry in filter(str.strip, text.split(",")):
        name, equals, value = map(str.strip, entry.partition("="))
        if not equals or name in pairs:
            raise InputError(f"{entry!r} must be setting=value, once each; join a list with +")
        pairs[name] = value
    options = {
        name.removeprefix("options."): _option_value(pairs.pop(name))
        for name in list(pairs)
        if name.startswith("options.")
    }
    return pairs | ({"options": options} if options else {})


def _option_value(text: str) -> Any:
    """Read an option typed on the command line as a number or a boolean if it is one, else as text."""
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return text
    return value if isinstance(value, int | float | str) else text


def _prompt(name: str, files: VariantFiles) -> str:
    if name in PROMPTS:
        return packaged_text("foresay.forecasting", f"prompts/{name}.txt")
    content = files.read(name)
    if not content or not content.strip():
        known = ", ".join(PROMPTS)
        raise InputError(f"prompt: {name!r} is neither a file with text in it nor one of {known}")
    return decode_settings(content, name)
