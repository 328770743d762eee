"""What names mean to one caller: its datasets, its variants and the history behind base rates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from foresay.domain.question import Dataset
from foresay.domain.variant import Variant
from foresay.forecasting.variants import ReadFile, checked_variant, resolve_variant


@dataclass(frozen=True, slots=True)
class NameResolver:
    """The CLI's reads the user's files. The console's and the stack's read only the store."""

    dataset: Callable[[str], Dataset]
    read_file: ReadFile
    default_variant: str

    def variant(self, typed: str | dict[str, Any] | None = None) -> Variant:
        if isinstance(typed, dict):
            return checked_variant(typed)
        return resolve_variant(self.default_variant if typed is None else typed, self.read_file)
