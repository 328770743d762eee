"""The built-in forecasters. Each has a function `forecast`, and a variant names it by its module.

They import only the public names, in `foresay` and `foresay.toolkit`, and this folder. So any of them can be
copied as the start of another.
"""

from typing import Self

from pydantic import model_validator

from foresay import Variant


class ReferenceSettings(Variant):
    """The settings of a forecaster that asks no model and searches nothing."""

    @model_validator(mode="after")
    def _is_free(self) -> Self:
        if self.model or self.search != "none":
            raise ValueError(
                f"forecaster: {self.forecaster} asks no model, so it takes no model and no search"
            )
        return self


class NoHistorySettings(ReferenceSettings):
    """The settings of a reference that does not read base rates either."""

    needs_base_rates = False
