"""Every fake service on one server, and the settings that point Foresay at it."""

from tests.fakes import arena, feeds, metaculus, models, series, trading, web
from tests.fakes.markets import Kalshi, Polymarket
from tests.fakes.server import Server

SEARCH_SERVICES = ("tavily", "brave", "exa", "serper")
KEYS = {
    "arena": {"ARENA_API_KEY": arena.KEY},
    "metaculus": {"METACULUS_TOKEN": metaculus.TOKEN},
    "trading": {"PA_SERVER_API_KEY": trading.KEY},
    "anthropic": {"ANTHROPIC_API_KEY": models.KEY},
    "openai": {"OPENAI_API_KEY": models.KEY},
    "openrouter": {"OPENROUTER_API_KEY": models.KEY},
    "bedrock": {"FORESAY_BEDROCK": "true"},
    "tavily": {"TAVILY_API_KEY": web.KEY},
    "brave": {"BRAVE_SEARCH_API_KEY": web.KEY},
    "exa": {"EXA_API_KEY": web.KEY},
    "serper": {"SERPER_API_KEY": web.KEY},
}


class World(Server):
    """One server that plays every outside service."""

    def __init__(self):
        super().__init__()
        self.models = models.Models()
        self.web = web.Web()
        self.kalshi = Kalshi()
        self.polymarket = Polymarket()
        self.arena = arena.Arena()
        self.espn, self.yahoo, self.coinbase = feeds.Espn(), feeds.Yahoo(), feeds.Coinbase()
        self.services |= {name: getattr(self, name) for name in ("arena", "espn", "yahoo", "coinbase")}
        self.services |= {name: getattr(self.web, name) for name in (*SEARCH_SERVICES, "wayback")}
        self.services |= dict.fromkeys(("openai", "openrouter", "local"), self.models.chat_completions)
        self.services |= {"anthropic": self.models.anthropic, "web": self.web.today}
        self.services["bedrock"] = self.models.bedrock
        self.services |= {"kalshi": self.kalshi, "polymarket": self.polymarket}
        self.fred, self.dbnomics = series.Fred(), series.Dbnomics()
        self.services |= {"fred": self.fred, "alfred": self.fred, "dbnomics": self.dbnomics}
        self.metaculus = self.services["metaculus"] = metaculus.Metaculus()
        self.trading = self.services["trading"] = trading.Track()

    def environment(self, *keyed):
        """Return the settings that point Foresay here, with a key for each service named."""
        settings = {
            "FORESAY_SERVICES_URL": self.url,
            "ANTHROPIC_BASE_URL": f"{self.url}/anthropic",
            "ANTHROPIC_BEDROCK_BASE_URL": f"{self.url}/bedrock",
            "OPENAI_BASE_URL": f"{self.url}/openai/v1",
            "ARENA_API_URL": f"{self.url}/arena",
            # Relative to the test's own folder, so that a developer's `prophet login` is never read.
            "ARENA_CREDENTIALS_FILE": "arena-credentials.json",
            "FORESAY_METACULUS_PER_MINUTE": "60000",
            "FORESAY_ARCHIVE_INDEX_PER_MINUTE": "60000",
            "FORESAY_ARCHIVE_PAGES_PER_MINUTE": "60000",
        }
        return settings | {name: value for service in keyed for name, value in KEYS[service].items()}

    def fault_for(self, request):
        is_a_library = request.headers.get("user-agent", "").startswith(("python-", "curl/"))
        if request.service in ("fred", "alfred") and not is_a_library:
            return "hang"
        return super().fault_for(request)

    def searches(self):
        return self.calls(*SEARCH_SERVICES)
