"""Calls and streams that outlive the node that they began on."""

import asyncio
import os
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message
from grpc.aio import AioRpcError

from raftline._connection import trust
from raftline._connection.failures import interpret
from raftline._connection.retry import Tries
from raftline._connection.target import Target
from raftline.errors import RaftlineError, UnavailableError
from raftline.profile import is_loopback
from raftline.v1.cluster_service_pb2 import GetClusterRequest, GetClusterResponse

M = TypeVar("M", bound=Message)
T = TypeVar("T")

_PATIENCE_S = 0.4
_CALL_LIMIT_S = 30.0
_STREAM_SILENCE_S = 8.0  # A live node says something every 5 s.
_SOUND_STREAM_S = 1.0
_REOPEN_PAUSE_S = 0.05
_HEAR_EVERY_S = 30.0
_HEAR_LIMIT_S = 2.0
_CHANNEL_OPTIONS = [
    ("grpc.enable_retries", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.max_receive_message_length", 64 << 20),
    ("grpc.max_metadata_size", 1 << 20),  # A refusal's text travels as metadata.
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.use_local_subchannel_pool", 1),
]


def new_request_id() -> str:
    """A UUID of version 7. uuid.UUID would cost several times as much, on every submission."""
    now, noise = f"{time.time_ns() // 1_000_000:012x}", os.urandom(10).hex()
    variant = "89ab"[int(noise[3], 16) & 3]
    return f"{now[:8]}-{now[8:]}-7{noise[:3]}-{variant}{noise[4:7]}-{noise[8:]}"


@cache
def _path(descriptor: Any) -> str:
    """The method that takes this type of request."""
    return next(
        f"/{service.full_name}/{method.name}"
        for service in descriptor.file.services_by_name.values()
        for method in service.methods
        if method.input_type is descriptor
    )


class Transport:
    def __init__(self, target: Target, notify: Callable[[str], None]) -> None:
        self.target = target
        self._notify = notify
        self._metadata = (("authorization", f"Bearer {target.token}"),) if target.token else ()
        self._channels: dict[str, grpc.aio.Channel] = {}
        self._answering = ""  # The node that answered last.
        self._usual_latency_s = 0.0
        self._hearing: asyncio.Task[None] | None = None
        self._hear_again_s = 0.0

    async def close(self) -> None:
        if self._hearing:
            await self._hearing
        channels, self._channels = self._channels, {}
        for channel in channels.values():
            await channel.close(None)

    async def call(self, request: Message, returns: type[M], *, since_s: float | None = None) -> M:
        """`since_s` is when the caller began to wait, if that was before now."""
        began_s = time.monotonic()
        if isinstance(request, GetClusterRequest):
            self._hear_again_s = began_s + _HEAR_EVERY_S
        response = await self._try(
            lambda address: self._send(address, request, returns, _CALL_LIMIT_S),
            # A busy cluster must not be sent each request twice.
            patience_s=_PATIENCE_S + 3 * self._usual_latency_s,
            first_try_s=2.0 if self.target.timeout_s else 10.0,
            since_s=since_s or began_s,
        )
        self._usual_latency_s += (min(time.monotonic() - began_s, 1.0) - self._usual_latency_s) / 8
        return response

    async def slow_call(self, request: Message, returns: type[M], limit_s: float) -> M:
        """For a call that keeps a node busy, so that silence is no sign of trouble."""
        return await self.slowly(lambda address: self._send(address, request, returns, limit_s), limit_s)

    async def slowly(self, attempt: Callable[[str], Awaitable[T]], limit_s: float) -> T:
        if not self._answering:
            await self.hear()  # A quick call finds a node that is not frozen.
        return await self._try(attempt, patience_s=limit_s, first_try_s=0, since_s=time.monotonic())

    async def stream(self, request: Message, returns: type[M]) -> AsyncGenerator[M]:
        """Yields until the stream's end. After a break it sends `request` again, so the caller keeps
        that up to date with how far it has read."""

        async def begin(address: str) -> tuple[AsyncGenerator[M], M | None]:
            responses = self.read(address, request, returns)
            return responses, await anext(responses, None)

        sound_at_s = time.monotonic()
        while True:
            responses, first = await self.slowly(begin, _STREAM_SILENCE_S)
            address, opened_s = self._answering, time.monotonic()
            try:
                if first is not None:
                    yield first
                async for response in responses:
                    yield response
                return
            except (AioRpcError, TimeoutError) as error:
                if isinstance(final := interpret(error), RaftlineError):
                    raise final from None
                # A stream that opens and then breaks at once, again and again, is an outage too.
                if time.monotonic() - opened_s > _SOUND_STREAM_S:
                    sound_at_s = time.monotonic()
                elif time.monotonic() - sound_at_s > self.target.timeout_s + _SOUND_STREAM_S:
                    raise UnavailableError(f"The stream keeps breaking: {final}", "UNREACHABLE") from None
                if self._answering == address:
                    self._answering = ""
                await asyncio.sleep(_REOPEN_PAUSE_S)
            finally:
                await responses.aclose()

    async def read(
        self, address: str, request: Message, returns: type[M], silence_s: float = _STREAM_SILENCE_S
    ) -> AsyncGenerator[M]:
        """One node's stream, with no retry."""
        method: Any = (await self._channel(address)).unary_stream(
            _path(request.DESCRIPTOR), type(request).SerializeToString, returns.FromString
        )
        call = method(request, metadata=self._metadata)
        try:
            while True:
                async with asyncio.timeout(silence_s):
                    response = await call.read()
                if not isinstance(response, returns):
                    return
                yield response
        finally:
            call.cancel()

    async def hear(self) -> GetClusterResponse:
        cluster = await self.call(GetClusterRequest(), GetClusterResponse)
        self._remember(cluster)
        return cluster

    async def _try(
        self, attempt: Callable[[str], Awaitable[T]], *, patience_s: float, first_try_s: float, since_s: float
    ) -> T:
        tries = Tries(
            self.target,
            attempt,
            self._notify,
            patience_s=patience_s,
            first_try_s=first_try_s,
            since_s=since_s,
        )
        self._answering, answer = await tries.run(self._answering)
        if time.monotonic() >= self._hear_again_s:
            self._hear_again_s = time.monotonic() + _HEAR_EVERY_S
            self._hearing = asyncio.create_task(self._overhear(self._answering))
        return answer

    async def _overhear(self, address: str) -> None:
        """Learns the other nodes and the timeouts while the caller goes on."""
        with suppress(AioRpcError):
            self._remember(await self._send(address, GetClusterRequest(), GetClusterResponse, _HEAR_LIMIT_S))

    def _remember(self, cluster: GetClusterResponse) -> None:
        self.target.hear(
            addresses=[node.address for node in cluster.nodes if node.address],
            timeout_s=cluster.resilience_timeout_ms / 1000,
            limit_s=cluster.resilience_limit_ms / 1000,
        )

    async def _send(self, address: str, request: Message, returns: type[M], limit_s: float) -> M:
        method: Any = (await self._channel(address)).unary_unary(
            _path(request.DESCRIPTOR), type(request).SerializeToString, returns.FromString
        )
        response: M = await method(request, timeout=limit_s, metadata=self._metadata)
        return response

    async def _channel(self, address: str) -> grpc.aio.Channel:
        if not self.target.ca and trust.pin_of(self.target.token):
            self.target.ca = await asyncio.to_thread(trust.fetch_ca, address, self.target.token)
        if address not in self._channels:
            credentials = grpc.ssl_channel_credentials(self.target.ca.encode() or None)
            options: list[tuple[str, int | str]] = [
                *_CHANNEL_OPTIONS,
                ("grpc.enable_http_proxy", int(not is_loopback(address))),
            ]
            if trust.is_pinned(self.target.ca, self.target.token):
                options.append(("grpc.ssl_target_name_override", trust.SERVER_NAME))
            self._channels[address] = grpc.aio.secure_channel(f"dns:///{address}", credentials, options)
        return self._channels[address]
