"""Builds clients, stores and the clock from the settings, once. Heavy parts load on first use."""

import subprocess
import threading
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from foresay.datasets.options import DEFAULT_OPTIONS, ReadOptions
from foresay.domain.question import Dataset
from foresay.domain.records import digest
from foresay.domain.text import Secrets
from foresay.domain.times import Clock, SystemClock
from foresay.domain.variant import Variant
from foresay.forecasting.harness import Harness
from foresay.forecasting.registry import with_own_settings
from foresay.forecasting.variants import NameResolver, VariantFolders
from foresay.live.history.store import LiveHistory
from foresay.live.served_variant import ServedVariant
from foresay.live.service import ForecastService
from foresay.llm.calls import Models
from foresay.llm.models import ModelTable
from foresay.llm.routing import Router
from foresay.research.archive import PageReader
from foresay.research.base_rates import SeriesPriors
from foresay.research.clients import Clients
from foresay.research.corpus.library import Corpora
from foresay.research.dashboards import Dashboards
from foresay.research.prices import Prices
from foresay.research.researcher import Researcher
from foresay.runtime.deadline import Deadline
from foresay.services.http import Http
from foresay.services.markets.kalshi import CANDLES_PER_MINUTE, Kalshi
from foresay.services.markets.polymarket import Polymarket
from foresay.services.search.table import SearchProviders
from foresay.services.series.sources import SeriesSources
from foresay.services.web.pages import Pages
from foresay.services.web.wayback import Archive
from foresay.settings import Settings, read_settings
from foresay.storage.ledger import Budget, Ledger, micros
from foresay.storage.protocols import Store
from foresay.storage.rate_limit import RateLimit
from foresay.storage.text_files import user_table
from foresay.storage.traces import TraceStore
from foresay.version import __version__

if TYPE_CHECKING:
    from foresay.backtest.plan import ReplayPlanner
    from foresay.backtest.runners.local import LocalRunner
    from foresay.backtest.runners.protocol import Runner
    from foresay.backtest.store import RunStore
    from foresay.datasets.catalog import Catalog
    from foresay.live.scheduled_jobs import ScheduledJobs


class App:
    """Holds the stores, clients and services of one process, built from its settings.

    With `own_files`, a dataset or variant may be named by a path on this machine. Without it, names
    reach only the store.
    """

    def __init__(
        self,
        settings: Settings,
        clock: Clock | None = None,
        *,
        own_files: bool = False,
        read_options: ReadOptions = DEFAULT_OPTIONS,
    ) -> None:
        self.settings = settings
        self.read_options = read_options
        self.has_its_secrets = True
        """False on a stack whose keys and tokens could not be read."""
        self.clock = clock or SystemClock()
        self.home = settings.foresay_home.expanduser().absolute()
        self.commit = settings.foresay_commit or _checkout_commit()
        self.store = self._store()
        self.secrets = Secrets(*settings.secrets())
        self.traces = TraceStore(self.store)
        self.ledger = Ledger(self.store.table, self.clock, micros(settings.foresay_monthly_usd))
        self._clients: Clients | None = None
        self._building = threading.Lock()
        self.harness = Harness(
            self.clients,
            self.ledger,
            self.store,
            self.clock,
            f"{__version__}+{self.commit}" if self.commit else __version__,
            SeriesPriors(lambda: user_table(self.store.blobs, "priors.toml")),
            self.secrets,
        )
        default = self._default_variant
        files = VariantFolders(self.store.blobs, self.home, settings.foresay_forecasters)
        self.stored_names = NameResolver(self._stored_dataset, files.stored(), default)
        """Resolves names that came over HTTP: they reach only the store, and cannot name code."""
        self.trusted_names = NameResolver(self._stored_dataset, files.stored(may_name_code=True), default)
        """Resolves names from the store's own records or a stack's operator, which may name code."""
        self.names = (
            NameResolver(self._own_dataset, files.own(), default) if own_files else self.trusted_names
        )
        keys_digest = digest(settings.own_secrets(), settings.foresay_deadline_s)
        self.service = ForecastService(self.harness, self.store, self.names, keys_digest=keys_digest)
        self.served = ServedVariant(self.store.table, self.names.variant, self.trusted_names.reloaded)

    def clients(self) -> Clients:
        """Return the clients of outside services, which are built at the first call."""
        with self._building:
            self._clients = self._clients or self._build_clients()
            return self._clients

    @property
    def http(self) -> Http:
        return self.clients().http

    @property
    def models(self) -> Models:
        return self.clients().models

    @property
    def corpora(self) -> Corpora:
        return self.clients().researcher.corpora

    def variant(self, typed: str | None = None) -> Variant:
        """Resolve a variant's name, refusing a model with no known price or an effort that it lacks."""
        variant = self.names.variant(typed)
        self.models.check(with_own_settings(variant))
        if variant.corpus:
            self.corpora.get(variant.corpus)
        return variant

    def public_budget(self) -> Budget:
        """Return today's budget for requests from outside."""
        return self.ledger.day("public", micros(self.settings.foresay_daily_usd), "FORESAY_DAILY_USD")

    def scheduled_budget(self) -> Budget:
        """Return today's budget for scheduled jobs."""
        return self.ledger.day(
            "scheduled", micros(self.settings.foresay_scheduled_usd), "FORESAY_SCHEDULED_USD"
        )

    def shadow_variants(self, typed: Sequence[str] = ()) -> list[Variant]:
        """Resolve the shadow variants: those given, else those configured, else the served one."""
        from foresay.live.shadow.forecaster import split_variants

        names = typed or split_variants(self.settings.foresay_shadow_variants)
        return [self.variant(name) for name in names] or [self.served.get(Deadline(60))]

    @cached_property
    def scheduled_jobs(self) -> "ScheduledJobs":
        from foresay.live.scheduled_jobs import build_scheduled_jobs
        from foresay.services.arena import Arena
        from foresay.services.metaculus import WRITES_FOR_A_READ, Metaculus

        settings = self.settings
        arena = Arena(self.http, self.clock, settings.secret("ARENA_API_KEY"), settings.arena_api_url)
        pace = settings.foresay_metaculus_per_minute
        site = Metaculus(
            self.http,
            settings.secret("METACULUS_TOKEN"),
            settings.metaculus_api_base_url,
            self.rate_limit("metaculus", "reads", pace),
            self.rate_limit("metaculus", "writes", pace * WRITES_FOR_A_READ),
        )
        return build_scheduled_jobs(
            self.service, arena, settings.foresay_arena_agent, site, self.scheduled_budget
        )

    @cached_property
    def live_history(self) -> LiveHistory:
        return LiveHistory(self.store)

    @cached_property
    def catalog(self) -> "Catalog":
        from foresay.datasets.catalog import Catalog

        return Catalog(self.store, self.read_options)

    @cached_property
    def runs(self) -> "RunStore":
        from foresay.backtest.store import RunStore

        return RunStore(self.store)

    @cached_property
    def planner(self) -> "ReplayPlanner":
        from foresay.backtest.plan import ReplayPlanner

        return ReplayPlanner(self.harness, self.runs)

    @cached_property
    def local_runner(self) -> "LocalRunner":
        from foresay.backtest.runners.local import LocalRunner

        return LocalRunner(self.planner, self.traces, self.trusted_names, self.home / "locks")

    @cached_property
    def runner(self) -> "Runner":
        """Return the stack's replay runner if there is a state machine, and otherwise the local one."""
        machine = self.settings.foresay_state_machine
        if not machine:
            return self.local_runner
        from foresay.backtest.runners.stack import StackRunner
        from foresay.storage.aws import aws_client

        return StackRunner(aws_client("stepfunctions"), machine, self.runs, self.clock)

    def _store(self) -> Store:
        bucket, table = self.settings.foresay_bucket, self.settings.foresay_table
        if bucket and table:
            from foresay.storage.aws import aws_store

            return aws_store(bucket, table, self.clock)
        from foresay.storage.local import local_store

        return local_store(self.home, self.clock)

    def rate_limit(self, group: str, name: str, per_minute: float) -> RateLimit:
        """Return a limit on calls to a service, which every process that uses this store shares."""
        return RateLimit(self.store.table, self.clock, group, name, per_minute)

    def _build_clients(self) -> Clients:
        settings, clock, limit = self.settings, self.clock, self.rate_limit
        http = Http(settings.foresay_services_url, self.secrets)
        archive = Archive(
            http,
            limit("wayback", "index", settings.foresay_archive_index_per_minute),
            limit("wayback", "pages", settings.foresay_archive_pages_per_minute),
        )
        dashboards = Dashboards(lambda: user_table(self.store.blobs, "dashboards.toml"))
        providers = SearchProviders(http, settings.secret, lambda name: bool(settings.variable(name)), limit)
        prices = Prices(
            Kalshi(http, clock, limit("kalshi", "candles", CANDLES_PER_MINUTE)), Polymarket(http, clock)
        )
        series = SeriesSources(http, prices.kalshi, prices.polymarket)
        corpora = Corpora(self.store.blobs, self.home / "fetched")
        researcher = Researcher(providers, PageReader(archive, Pages(http)), dashboards, series, corpora)
        table = ModelTable(lambda: user_table(self.store.blobs, "models.toml"))
        return Clients(http, Models(table, Router(http, settings.variable)), researcher, prices)

    def _default_variant(self) -> str:
        if self.settings.foresay_variant:
            return self.settings.foresay_variant
        if self.models.router.serves("anthropic"):
            return "panel"
        return "panel:model=gpt-5.5" if self.models.router.serves("openai") else "baseline"

    def _stored_dataset(self, name: str) -> Dataset:
        return self._live_dataset(name) or self.catalog.load(name)

    def _own_dataset(self, reference: str) -> Dataset:
        return self._live_dataset(reference) or self.catalog.find(reference)

    def _live_dataset(self, name: str) -> Dataset | None:
        from foresay.datasets.catalog import LIVE
        from foresay.live.history.dataset import live_dataset

        return live_dataset(self.live_history, self.traces) if name == LIVE else None


def open_app(stack: str | None = None, options: ReadOptions = DEFAULT_OPTIONS) -> App:
    """Build the `App` for this machine, or for a deployed stack if one is named.

    Settings come from the environment, and from `.env` in the working folder.
    """
    if stack is None:
        return App(read_settings(Path(".env")), own_files=True, read_options=options)
    from foresay.services.stack import stack_settings

    return App(read_settings(Path(".env"), **stack_settings(stack)), read_options=options)


@cache
def _checkout_commit() -> str | None:
    """Return the current commit when running from a clone, and otherwise None."""
    root = Path(__file__).parent.parent.parent.parent
    if not (root / ".git").exists() or not (root / "template.yaml").exists():
        return None
    try:
        described = subprocess.run(
            ["git", "rev-parse", "--short=12", "HEAD"], cwd=root, capture_output=True, text=True
        )
    except OSError:
        return None
    return described.stdout.strip() or None
