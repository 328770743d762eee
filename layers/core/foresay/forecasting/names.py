"""Resolves the names of datasets and variants that a user types."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from foresay.domain.question import Dataset
from foresay.domain.variant import Variant
from foresay.forecasting.variants import VariantFiles, resolve_settings, resolve_variant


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
