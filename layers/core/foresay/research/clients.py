"""The clients through which a forecast reaches models, research and prices."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from foresay.llm.calls import Models
    from foresay.research.prices import Prices
    from foresay.research.researcher import Researcher
    from foresay.services.http import Http


@dataclass(frozen=True)
class Clients:
    """One process's clients of outside services."""

    http: "Http"
    models: "Models"
    researcher: "Researcher"
    prices: "Prices"


GetClients = Callable[[], Clients]
"""Gives the clients. They are built at the first call, so a forecast that needs no service builds none."""
