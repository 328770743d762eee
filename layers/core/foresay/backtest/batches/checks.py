"""Refuses `--batch` for a variant that cannot use it, before anything is spent."""

from foresay.domain.errors import InputError
from foresay.domain.variant import Variant
from foresay.llm.calls import Models
from foresay.services.search.table import SearchProvider


def require_batchable(variant: Variant, models: Models, provider: SearchProvider | None) -> None:
    """Raise `InputError` if a model has no batch API, or if the variant's searches may not be stored."""
    for name in variant.all_models:
        if models.router.route(models.table[name]):
            models.batch_client(name)
    if variant.all_models and provider and not provider.storable:
        raise InputError(
            f"batch: the results of {provider.name} may not be stored, so each round would buy them again;"
            " use another search provider, or leave out --batch",
            field="batch",
        )
