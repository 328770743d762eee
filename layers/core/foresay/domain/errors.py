"""Every error that a user can meet, each with a stable code."""


class ForesayError(Exception):
    code = "failed"


class InputError(ForesayError):
    """Bad input, found before anything is spent. The message names the file, row or field."""

    code = "bad_input"

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class StoreError(ForesayError):
    code = "store_failed"


class ServiceError(ForesayError):
    """An outside call failed, so its answer is unknown."""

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


class OutOfTime(ServiceError):
    code = "out_of_time"


class FatalError(ForesayError):
    """Falling back would hide a condition that every later forecast meets too."""


class CapSpent(FatalError):
    code = "cap_spent"


class KeyRejected(FatalError):
    """The key is missing or wrong, or its account is empty."""

    code = "key_rejected"


class LedgerDown(FatalError):
    code = "ledger_unreachable"


class LongWait(FatalError):
    """A queue is longer than this caller may wait."""

    code = "long_wait"

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds
