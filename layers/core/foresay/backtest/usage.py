"""Keeps what each variant's recent forecasts really cost and took, which corrects its later estimates."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from foresay.domain.records import digest
from foresay.domain.variant import Variant
from foresay.storage.protocols import Put, Table

# Fewer forecasts than this say less than the assumptions do.
ENOUGH = 5
_RECENT_RECORDS = 50
_TTL_S = 180 * 24 * 3600
# They are applied to a forecaster's answer, and so change none of its calls.
_CALIBRATION = ("shrink", "extremize", "abstain_below", "fitted_through", "floor")


@dataclass(frozen=True, slots=True)
class VariantUsage:
    """Totals over some forecasts of one variant."""

    forecasts: int = 0
    micros: int = 0
    """What they cost, with the replies that they shared at their full price."""
    assumed_micros: int = 0
    """What a dry run had said of as many forecasts, or 0 if there was none."""
    milliseconds: int = 0


def add_usage(table: Table, variant: Variant, batch: bool, usage: VariantUsage, stamp: str) -> None:
    """Store the usage of some forecasts. `stamp` is the time, as text that sorts."""
    fields = {name: getattr(usage, name) for name in VariantUsage.__slots__}
    table.write(Put(_partition(variant, batch), f"{stamp}/{secrets.token_hex(4)}", fields, _TTL_S))


def recent_usage(table: Table, variant: Variant, batch: bool) -> Sequence[VariantUsage]:
    """Return a variant's latest usage, newest first."""
    rows = table.rows(_partition(variant, batch), descending=True, limit=_RECENT_RECORDS)
    return [VariantUsage(*(row.number(name) for name in VariantUsage.__slots__)) for row in rows]


def _partition(variant: Variant, batch: bool) -> str:
    return f"usage#{digest(variant.hash(*_CALIBRATION), batch)}"
