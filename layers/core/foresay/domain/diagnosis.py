"""Says what went wrong with a forecast and what to do about it, for the commands and the pages alike."""

from collections.abc import Collection
from dataclasses import dataclass

from foresay.domain.errors import FatalError
from foresay.domain.forecast import Reason

NO_MODEL_KEY = "No model key is set, so the variant is baseline. Set ANTHROPIC_API_KEY to use panel."

_CHECK = "`foresay doctor --live` tests each service."
# Each reason's problem and remedy, gravest first. A remedy is empty where there is nothing to do.
_WORDING = {
    Reason.CAP_SPENT: ("a spending cap has no room", "Raise {caps}, and restart any server."),
    Reason.KEY_REJECTED: (
        "a key is missing or was refused",
        f"Set {{keys}} to a key that works and has credit, and restart any server. {_CHECK}",
    ),
    Reason.LEDGER_UNREACHABLE: (
        "the spending ledger cannot be reached",
        "Check the store: FORESAY_HOME on this machine, or the table on AWS.",
    ),
    Reason.LONG_WAIT: ("a rate limit asked for too long a wait", "Make fewer forecasts at once."),
    Reason.OVERLOADED: ("the server was making all the forecasts that it can", "Send fewer at once."),
    Reason.FORECASTER_FAILED: (
        "the forecaster failed",
        "Correct its code; the trace names the line. If that is in a module that it imports, restart any"
        " server.",
    ),
    Reason.INTERNAL_ERROR: ("Foresay itself failed", "Report it, with the traceback from the log."),
    Reason.MODEL_FAILED: (
        "the model gave no answer",
        "Unless it is an outage that will pass, choose another variant (on a server, with FORESAY_VARIANT)."
        f" If it ran out of time, raise FORESAY_DEADLINE_S, or in a run the variant's timeout_s. {_CHECK}",
    ),
    Reason.SERVICE_DOWN: (
        "a service keeps failing",
        f"Once it is back, a server recovers by itself, and a run can be resumed. {_CHECK}",
    ),
    Reason.NO_SEARCH_PROVIDER: (
        "no search provider is set",
        "Set {keys} and restart any server, or add search=none to the variant.",
    ),
    Reason.SEARCH_FAILED: ("a search failed", _CHECK),
    Reason.ARCHIVE_OUTAGE: ("the web archive was down", "Try again later."),
    Reason.PRICE_LOOKUP_FAILED: ("the price could not be looked up", "Try again later, or supply the price."),
    Reason.SERIES_FAILED: ("a data series could not be read", "Try again later."),
    Reason.SECOND_MODEL: ("the fallback model answered", _CHECK),
    Reason.FEWER_TRIALS: ("some trials gave no answer", _CHECK),
    Reason.OUT_OF_TIME: (
        "the time ran out before the research was done",
        "Raise FORESAY_DEADLINE_S and restart any server, or in a run the variant's timeout_s.",
    ),
    Reason.CALL_FAILED: ("some model calls failed", _CHECK),
    Reason.PLANNER_FAILED: ("the planner gave no usable reply", _CHECK),
    Reason.CRITIC_FAILED: ("the critic gave no usable reply", _CHECK),
    Reason.PARTIAL_REPLY: ("the answer left outcomes out", ""),
    Reason.MARKET_CLOSED: ("the market had already closed", ""),
}


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """The gravest thing that went wrong with a forecast, and its remedy."""

    reason: Reason
    problem: str
    """A few words that fit beside a status, such as "a spending cap has no room"."""
    cause: str
    """The details, in the failing service's own words where there are any."""
    remedy: str
    """Whole sentences, which name the setting to change. Empty if there is nothing to do."""
    setting: str = ""
    """The variable or flag that mends it, if one is known."""

    def __str__(self) -> str:
        quoted = f" ({self.cause})" if self.cause else ""
        return f"{self.problem}{quoted}. {self.remedy}".rstrip()


def gravity(reason: Reason | None) -> int:
    """Rank a reason for sorting, with the gravest first."""
    return next((rank for rank, each in enumerate(_WORDING) if each == reason), len(_WORDING))


def diagnose(reasons: Collection[Reason], cause: str = "", setting: str = "") -> Diagnosis | None:
    """Explain a forecast's `reasons` and `cause`, or return None if it has no reasons.

    The remedy names the `setting`, as in "Raise FORESAY_DAILY_USD."
    """
    if not reasons:
        return None
    reason = min(reasons, key=gravity)
    problem, remedy = _WORDING.get(reason, (reason.replace("_", " "), ""))
    caps, keys = setting or "the cap", setting or "the service's key variable"
    return Diagnosis(reason, problem, cause, remedy.format(caps=caps, keys=keys), setting)


def explain(error: FatalError) -> str:
    """Describe an error that stopped the forecasting, with its remedy if it has one."""
    return str(
        diagnose([reason for reason in Reason if reason == error.code], str(error), error.setting) or error
    )
