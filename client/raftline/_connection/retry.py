"""Tries one request on the cluster's nodes until one answers or the resilience timeout has passed."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from grpc.aio import AioRpcError

from raftline._connection.failures import Miss, interpret
from raftline._connection.target import Target
from raftline.errors import NotAllowedError, RaftlineError, UnavailableError

T = TypeVar("T")

_FIRST_PAUSE_S = 0.02
_LONGEST_PAUSE_S = 1.0
_QUIET_S = 1.0  # An election is over sooner than this, and is not worth a notice.
_NOTICE_EVERY_S = 15.0


class Tries(Generic[T]):
    """Every request is safe to repeat, so a node that is silent for `patience_s` is not waited for:
    the next node is asked too, and the first answer counts. That is how a frozen node is left behind
    without cutting off one that is only slow.

    However short the timeout, each node gets one try, which may last `first_try_s`.
    """

    def __init__(
        self,
        target: Target,
        attempt: Callable[[str], Awaitable[T]],
        notify: Callable[[str], None],
        *,
        patience_s: float,
        first_try_s: float,
        since_s: float,
    ) -> None:
        self._target = target
        self._attempt = attempt
        self._notify = notify
        self._patience_s = patience_s
        self._first_try_s = first_try_s
        self._since_s = since_s
        self._first_tries_end_s = 0.0
        self._next_notice_s = since_s + _QUIET_S
        self._pending: dict[asyncio.Future[T], str] = {}
        self._misses: dict[str, Miss] = {}

    async def run(self, preferred: str) -> tuple[str, T]:
        """Returns the address that answered, and its answer."""
        addresses = sorted(self._target.addresses, key=lambda address: address != preferred)
        if not addresses:
            raise UnavailableError(
                "There is no cluster to call. Start one with `raftline up`, "
                "or name one with `raftline login` or RAFTLINE_ADDRESS.",
                "NO_ADDRESS",
            )
        try:
            while True:
                for address in addresses:
                    if address not in self._pending.values() and (answer := await self._ask(address)):
                        return answer
                self._stop_if_hopeless()
                self._say_so()
                if answer := await self._collect(self._pause_s()):
                    return answer
        finally:
            for pending in self._pending:
                pending.cancel()
                # It may have failed in the same instant, and asyncio would log that as unseen.
                pending.add_done_callback(lambda done: done.cancelled() or done.exception())

    async def _ask(self, address: str) -> tuple[str, T] | None:
        if address not in self._misses:
            self._misses[address] = Miss("no answer")
            self._first_tries_end_s = time.monotonic() + self._first_try_s
        elif self._left_s() <= 0:
            return None
        self._pending[asyncio.ensure_future(self._attempt(address))] = address
        return await self._collect(self._patience_s)

    async def _collect(self, wait_s: float) -> tuple[str, T] | None:
        if not self._pending:
            await asyncio.sleep(wait_s)
            return None
        done, _ = await asyncio.wait(self._pending, timeout=wait_s, return_when=asyncio.FIRST_COMPLETED)
        for finished in done:
            address = self._pending.pop(finished)
            try:
                return address, finished.result()
            except (AioRpcError, TimeoutError) as error:
                miss = interpret(error)
            except Miss as error:
                miss = error
            if isinstance(miss, RaftlineError):
                raise miss
            self._misses[address] = miss
            if miss.limit_s:
                self._target.hear(limit_s=miss.limit_s)
        return None

    def _left_s(self) -> float:
        return self._since_s + self._target.timeout_s - time.monotonic()

    def _pause_s(self) -> float:
        """Short while an election may be about to end, and longer as the outage goes on."""
        return min(max((time.monotonic() - self._since_s) / 10, _FIRST_PAUSE_S), _LONGEST_PAUSE_S)

    def _stop_if_hopeless(self) -> None:
        reasons = {miss.reason for miss in self._misses.values()}
        if reasons == {"UNTRUSTED"} and not self._target.ca:
            # The token stands in for the CA, so it is the token that is missing or wrong.
            problem = "The token is not this cluster's" if self._target.token else "There is no token"
            raise NotAllowedError(
                f"{problem}. Give one with `raftline login` or RAFTLINE_TOKEN. If the site has its own "
                f"certificates, give their CA with --ca or RAFTLINE_CA. {self._findings()}.",
                "UNAUTHENTICATED",
            )
        if reasons == {"UNTRUSTED"}:
            raise UnavailableError(
                f"{self._findings()}. Give the cluster's CA with `raftline login --ca FILE` or RAFTLINE_CA.",
                "UNTRUSTED",
            )
        if self._pending and time.monotonic() < self._first_tries_end_s:
            return
        if self._target.was_taken_down():
            raise UnavailableError("The cluster was taken down. Start it with `raftline up`.", "DOWN")
        if self._left_s() <= 0:
            raise UnavailableError(
                f"Gave up at the resilience timeout of {self._target.timeout_s:g} s. {self._findings()}. "
                "Start the nodes that are down, or wait longer with --resilience-timeout.",
                "NO_QUORUM" if "NO_QUORUM" in reasons else "UNREACHABLE",
            )

    def _say_so(self) -> None:
        now_s = time.monotonic()
        if now_s >= self._next_notice_s and self._left_s() > 0 and not self._only_slow(now_s):
            self._next_notice_s = now_s + _NOTICE_EVERY_S
            self._notify(f"{self._findings()}. Retrying for up to {self._left_s():.0f} s more.")

    def _only_slow(self, now_s: float) -> bool:
        return len(self._pending) == len(self._misses) and now_s < self._first_tries_end_s

    def _findings(self) -> str:
        reasons = {miss.reason for miss in self._misses.values()}
        each = "; ".join(f"{address}: {str(miss).rstrip('.')}" for address, miss in self._misses.items())
        if "NO_QUORUM" in reasons:
            return f"The cluster has no quorum ({each})"
        if "UNREACHABLE" in reasons:
            return f"The cluster cannot reach the data ({each})"
        return f"Cannot reach the cluster ({each})"
