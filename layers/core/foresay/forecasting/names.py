"""Resolves the names of datasets and variants that a user types."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from foresay.domain.errors import InputError
from foresay.domain.question import Dataset
from foresay.domain.variant import Variant
from foresay.forecasting.registry import registered_forecasters
from foresay.forecasting.variant_files import VariantFiles
from foresay.forecasting.variants import built_in, resolve_settings, resolve_variant


@dataclass(frozen=True, slots=True)
class NameResolver:
    """Loads datasets and variants by name, from the places that one caller may read.

    The CLI may read the user's own files. The console and the stack may read only the store.
    """

    dataset: Callable[[str], Dataset]
    files: VariantFiles
    default_variant: str

    def variant(self, typed: str | dict[str, Any] | None = None) -> Variant:
        """Return the variant for a name or a dict of settings, or the default one for None."""
        if isinstance(typed, dict):
            return resolve_settings(typed, self.files)
        return resolve_variant(self.default_variant if typed is None else typed, self.files)

    def reloaded(self, variant: Variant) -> Variant:
        """Return a stored variant with its forecaster's code as it is here and now.

        If that cannot be loaded, the variant is returned as it is, and each of its forecasts says why.
        """
        if not variant.source_hash:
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
