"""Lists the public datasets that can be pulled by name, with their credits."""

from dataclasses import dataclass
from enum import Enum, auto


class Host(Enum):
    """The place where a public dataset is published."""

    ARENA_REGISTRY = auto()
    HUGGING_FACE = auto()
    FORECASTBENCH = auto()
    FORECASTBENCH_LATEST = auto()
    FORECASTBENCH_HUMANS = auto()
    HUBVERSE = auto()


@dataclass(frozen=True, slots=True)
class Public:
    """Says where a public dataset is, what it holds and whom to credit."""

    host: Host
    about: str
    credit: str


_ARENA = "Prophet Arena, ai-prophet/ai-prophet-datasets"
_SUBSETS = "Prophet Arena, prophetarena on Hugging Face"
_INSTITUTE = "Forecasting Research Institute, CC BY-SA 4.0"

HUMAN_QUESTIONS = "forecastbench-2024"
HUMANS = {f"{HUMAN_QUESTIONS}-{group}": group for group in ("super", "public")}
"""Maps the name of each set of human forecasts on those questions to its group."""

PUBLIC = {
    "sample-resolved": Public(Host.ARENA_REGISTRY, "resolved arena events", _ARENA),
    "sample-economics": Public(Host.ARENA_REGISTRY, "open arena events on economics", _ARENA),
    "sample-entertainment": Public(Host.ARENA_REGISTRY, "open arena events on entertainment", _ARENA),
    "sample-sports": Public(Host.ARENA_REGISTRY, "open arena events on sports", _ARENA),
    "subset-100": Public(Host.HUGGING_FACE, "100 resolved events with frozen prices and sources", _SUBSETS),
    "subset-1200": Public(Host.HUGGING_FACE, "1,200 such snapshots", _SUBSETS),
    "forecastbench": Public(Host.FORECASTBENCH, "the fortnightly question sets, with results", _INSTITUTE),
    "forecastbench-latest": Public(Host.FORECASTBENCH_LATEST, "the newest round, to enter", _INSTITUTE),
    "covid-hub": Public(
        Host.HUBVERSE, "weekly COVID-19 counts as numbers", "CDC's COVID-19 Forecast Hub, Apache-2.0"
    ),
    HUMAN_QUESTIONS: Public(
        Host.FORECASTBENCH_HUMANS,
        f"200 questions, with the human forecasts {' and '.join(HUMANS)}",
        _INSTITUTE,
    ),
}
