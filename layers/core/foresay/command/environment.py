"""The variables that a bot is started with. They point it at the gateway, and hold no real key."""

import os
from datetime import datetime
from pathlib import Path

from foresay.domain.text import is_secret
from foresay.forecasting.commands import keys_in_dotenv
from foresay.settings import SECRET_NAMES

# They are set to nothing, since a bot's `load_dotenv` fills what is not set, from a parent folder's file too.
_OTHER_KEYS = (
    *("ASKNEWS_API_KEY", "ASKNEWS_CLIENT_ID", "ASKNEWS_SECRET", "PERPLEXITY_API_KEY", "PERPLEXITYAI_API_KEY"),
    *("GEMINI_API_KEY", "GOOGLE_API_KEY", "XAI_API_KEY", "DEEPSEEK_API_KEY", "MISTRAL_API_KEY"),
    *("GROQ_API_KEY", "TOGETHER_API_KEY", "HUGGINGFACE_API_KEY", "HYPERBROWSER_API_KEY", "PA_SERVER_API_KEY"),
    *("ANTHROPIC_AUTH_TOKEN", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
)
_SERVED_KEYS = (
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "OPENROUTER_API_KEY",
    "METACULUS_TOKEN",
    "FORESAY_GATEWAY_TOKEN",
)
_PATHS = {
    **dict.fromkeys(
        ("OPENAI_BASE_URL", "OPENAI_API_BASE", "OPENROUTER_BASE_URL", "OPENROUTER_API_BASE"), "/v1"
    ),
    **dict.fromkeys(("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "FORESAY_GATEWAY_URL"), ""),
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"), ""),
    "METACULUS_API_BASE_URL": "/metaculus/api",
}


def bot_environment(folder: Path, url: str, token: str, log: Path, cutoff: datetime | None) -> dict[str, str]:
    """Return this process's variables, with every key blanked or replaced by the gateway's token."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("FORESAY_")}
    keys = (*SECRET_NAMES, *_OTHER_KEYS, *filter(is_secret, inherited), *keys_in_dotenv(folder))
    startup = [str(Path(__file__).with_name("startup")), inherited.get("PYTHONPATH")]
    return {
        **inherited,
        **dict.fromkeys((*keys, "NO_PROXY", "no_proxy"), ""),
        **dict.fromkeys(_SERVED_KEYS, token),
        **{name: url + path for name, path in _PATHS.items()},
        **({"FORESAY_CUTOFF": str(cutoff.timestamp()), "TZ": "UTC"} if cutoff else {}),
        "FORESAY_BOT_LOG": str(log),
        "PYTHONPATH": os.pathsep.join(filter(None, startup)),
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
