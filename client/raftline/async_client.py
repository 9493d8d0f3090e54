"""The asyncio client."""

import logging
import os
from collections.abc import AsyncGenerator, Callable, Sequence
from pathlib import Path
from typing import Any, Self

from google.protobuf.message import Message

from raftline._api.cluster import ClusterCalls
from raftline._api.data import DataCalls
from raftline._api.deployments import DeploymentCalls
from raftline._api.runs import RunCalls
from raftline._api.sources import Sources
from raftline._api.submissions import Submitter
from raftline._connection.target import Target
from raftline._connection.transport import M, Transport, new_request_id
from raftline.profile import Profile


class AsyncClient(RunCalls, DeploymentCalls, DataCalls, ClusterCalls):
    """A client of one cluster, for use in one event loop. It connects at its first call.

    What is not given here comes from the environment, and then from the profile.

    Args:
        address: HOST:PORT of one or more nodes.
        token: The bearer token.
        ca: The cluster's CA certificate, as a path or as PEM text.
        resilience_timeout: For how long a call is retried: seconds, or a duration such as "2m".
        home: Take the profile in this folder, and ignore RAFTLINE_HOME, _ADDRESS, _TOKEN and _CA.
        discover: Also use the other nodes that the cluster names.
        on_retry: Is told, in words, that the client is retrying. The default logs a warning.
    """

    def __init__(
        self,
        address: str | Sequence[str] | None = None,
        *,
        token: str | None = None,
        ca: str | os.PathLike[str] | None = None,
        resilience_timeout: float | str | None = None,
        home: str | os.PathLike[str] | None = None,
        discover: bool = True,
        on_retry: Callable[[str], None] | None = None,
    ) -> None:
        target = Target(address, token, ca, resilience_timeout, Path(home) if home else None, discover)
        self._transport = Transport(target, on_retry or logging.getLogger("raftline").warning)
        self._sources = Sources(self._transport)
        self._submitter = Submitter(self._transport, self._sources)

    @property
    def resilience_timeout_s(self) -> float:
        """The timeout in force, after the cluster's default and limit as last heard."""
        return self._transport.target.timeout_s

    def profile(self) -> Profile:
        """What to save so that later clients reach this cluster as this one does."""
        target = self._transport.target
        return Profile(addresses=target.addresses, token=target.token, ca=target.ca)

    async def call(self, request: Any, returns: type[M]) -> M:
        """Sends any request of `raftline.v1`, with the failover and the errors of the other methods."""
        if getattr(request, "request_id", None) == "":
            # On a copy, or sending the caller's message again would count as a retry.
            given, request = request, type(request)(request_id=new_request_id())
            request.MergeFrom(given)
        return await self._transport.call(request, returns)

    def stream(self, request: Message, returns: type[M]) -> AsyncGenerator[M]:
        """The same for a stream. After a break `request` is sent again, so keep its position up to date."""
        return self._transport.stream(request, returns)

    async def close(self) -> None:
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
