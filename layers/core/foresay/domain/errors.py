"""The errors that Foresay raises. Each has a stable `code`, which replies and logs carry."""


class ForesayError(Exception):
    """The base class of every error that Foresay raises on purpose."""

    code = "failed"
    may_be_billed = False
    """True if it ended a call that the provider may charge for all the same."""
    setting = ""
    """The variable or flag that a user changes to mend it, if one is known."""


class InputError(ForesayError):
    """The user's input is wrong. The message names the file, row or field, and nothing was spent."""

    code = "bad_input"

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class StoreError(ForesayError):
    """A stored file or record could not be read or written."""

    code = "store_failed"


class ServiceError(ForesayError):
    """A call to an outside service failed.

    `transient` says that a retry may succeed, and `may_be_billed` that the provider may charge for it anyway.
    """

    code = "service_failed"

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        transient: bool = False,
        retry_after: float | None = None,
        may_be_billed: bool = False,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.transient = transient
        self.retry_after = retry_after
        self.may_be_billed = may_be_billed


class NotFound(ServiceError):
    """A service works, but does not have what was asked for."""

    code = "not_found"


class OutOfTime(ServiceError):
    """The deadline passed before a call could finish."""

    code = "out_of_time"


class FatalError(ForesayError):
    """A failure that every later forecast would meet too, so a run stops instead of falling back."""

    def __init__(self, message: str, *, setting: str = "") -> None:
        super().__init__(message)
        self.setting = setting


class CapSpent(FatalError):
    """A spending cap has been reached."""

    code = "cap_spent"


class KeyRejected(FatalError):
    """An API key is missing or wrong, or its account has no credit."""

    code = "key_rejected"


class LedgerDown(FatalError):
    """The spending ledger cannot be reached, so no paid call may be made."""

    code = "ledger_unreachable"


class ServiceDown(FatalError):
    """A service has failed so many calls in a row that no more are sent to it for now."""

    code = "service_down"


class Stopped(FatalError):
    """The run that this forecast belongs to was asked to stop."""

    code = "stopped"

    def __init__(self, message: str = "it was stopped", *, may_be_billed: bool = False) -> None:
        super().__init__(message)
        self.may_be_billed = may_be_billed


class LongWait(FatalError):
    """A rate limit would make the caller wait `seconds`, which is longer than it is allowed to."""

    code = "long_wait"

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds
