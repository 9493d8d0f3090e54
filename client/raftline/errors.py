"""The errors that the client raises. Each has the exit code that the CLI gives for it."""


class RaftlineError(Exception):
    """`reason` is an ErrorReason's name less its prefix, such as "NOT_FOUND"."""

    exit_code = 2

    def __init__(self, message: str, reason: str = "INVALID") -> None:
        super().__init__(message)
        self.reason = reason


class InvalidRequestError(RaftlineError):
    """The request is wrong, or past a stated limit."""


class NotFoundError(RaftlineError):
    """No such run, task, workflow, connection, node or token."""


class ConflictError(RaftlineError):
    """The present state forbids the request, as when the cluster is disabled."""


class UnavailableError(RaftlineError):
    """No cluster answered within the resilience timeout. A change may or may not have taken effect."""

    exit_code = 3


class NotAllowedError(RaftlineError):
    """The token is missing, unknown or revoked, or its role is too low."""

    exit_code = 4


_BY_REASON: dict[str, type[RaftlineError]] = {
    "INVALID": InvalidRequestError,
    "LIMIT": InvalidRequestError,
    "NOT_FOUND": NotFoundError,
    "CONFLICT": ConflictError,
    "DISABLED": ConflictError,
    "REQUEST_EXPIRED": ConflictError,
    "FOLDER_MISSING": ConflictError,
    "UNAUTHENTICATED": NotAllowedError,
    "DENIED": NotAllowedError,
    "NO_QUORUM": UnavailableError,
    "UNREACHABLE": UnavailableError,
}


def error_for(reason: str, message: str) -> RaftlineError:
    return _BY_REASON.get(reason, RaftlineError)(message, reason)
