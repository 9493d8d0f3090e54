"""Reads a failed gRPC call: what it means, and whether another try could help."""

from grpc import StatusCode
from grpc.aio import AioRpcError

from raftline.errors import RaftlineError, error_for

# For failures that gRPC makes itself, which carry no ErrorInfo. Any other means a broken connection.
_FINAL_REASONS = {
    StatusCode.INVALID_ARGUMENT: "INVALID",
    StatusCode.NOT_FOUND: "NOT_FOUND",
    StatusCode.FAILED_PRECONDITION: "CONFLICT",
    StatusCode.RESOURCE_EXHAUSTED: "LIMIT",
    StatusCode.UNAUTHENTICATED: "UNAUTHENTICATED",
    StatusCode.PERMISSION_DENIED: "DENIED",
    StatusCode.UNIMPLEMENTED: "INTERNAL",
}
_CERTIFICATE_SIGNS = ("CERTIFICATE_VERIFY_FAILED", "is not in peer certificate", "Hostname Verification")


class Miss(Exception):
    """One try failed in a way that another node, or a later try, may not."""

    def __init__(self, message: str, reason: str = "", limit_s: float = 0) -> None:
        super().__init__(message)
        self.reason = reason  # Set if a node answered, or if its certificate is UNTRUSTED.
        self.limit_s = limit_s  # The node's cap on the resilience timeout, if it gave one.


def interpret(error: AioRpcError | TimeoutError) -> Miss | RaftlineError:
    if isinstance(error, TimeoutError) or error.code() == StatusCode.DEADLINE_EXCEEDED:
        return Miss("no answer")
    details = error.details() or ""
    reason, metadata = _error_info(error)
    if reason and error.code() == StatusCode.UNAVAILABLE:
        return Miss(details, reason, int(metadata.get("resilience_limit_ms", 0)) / 1000)
    if reason := reason or _FINAL_REASONS.get(error.code(), ""):
        return error_for(reason, details)
    if error.code() == StatusCode.UNKNOWN and details.startswith("Unexpected"):
        return error_for("INTERNAL", details)
    if any(sign in details for sign in _CERTIFICATE_SIGNS):
        return Miss("its certificate is not from the trusted CA, or not for this address", "UNTRUSTED")
    if "refused" in details:
        return Miss("connection refused")
    return Miss("unknown host" if "resolv" in details or "lookup" in details else "connection lost")


def _error_info(error: AioRpcError) -> tuple[str, dict[str, str]]:
    for key, value in error.trailing_metadata() or ():
        if key == "grpc-status-details-bin":
            from google.rpc import error_details_pb2, status_pb2

            info = error_details_pb2.ErrorInfo()
            if any(detail.Unpack(info) for detail in status_pb2.Status.FromString(value).details):
                return info.reason, dict(info.metadata)
    return "", {}
