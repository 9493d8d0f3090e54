"""Sends submissions that are made at the same time in one call, and so in one commit."""

import asyncio
import time
from collections import deque
from typing import NamedTuple

from raftline._api.sources import Source, Sources
from raftline._connection.transport import Transport, new_request_id
from raftline.errors import RaftlineError, error_for
from raftline.v1.common_pb2 import ERROR_REASON_FOLDER_MISSING, ErrorReason
from raftline.v1.run_service_pb2 import BatchSubmitRunsRequest, BatchSubmitRunsResponse, SubmitRunRequest

Result = BatchSubmitRunsResponse.Result

_BATCH_ITEMS = 500
_BATCH_BYTES = 512 << 10
_BATCHES_IN_FLIGHT = 3


class _Waiting(NamedTuple):
    source: Source
    request: SubmitRunRequest
    result: asyncio.Future[Result]
    since_s: float
    may_upload_again: bool = True


class Submitter:
    """No submission waits for company: a batch is whatever gathered while earlier ones were in flight."""

    def __init__(self, transport: Transport, sources: Sources) -> None:
        self._transport = transport
        self._sources = sources
        self._queue: deque[_Waiting] = deque()
        self._senders: set[asyncio.Task[None]] = set()
        self._sender_is_due = False

    def submit(self, source: Source, request: SubmitRunRequest) -> asyncio.Future[Result]:
        result: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._queue.append(_Waiting(source, request, result, time.monotonic()))
        self._send_soon()
        return result

    def _send_soon(self) -> None:
        if self._queue and not self._sender_is_due and len(self._senders) < _BATCHES_IN_FLIGHT:
            self._sender_is_due = True
            self._senders.add(sender := asyncio.create_task(self._send_next()))
            sender.add_done_callback(self._sender_ended)

    def _sender_ended(self, sender: asyncio.Task[None]) -> None:
        self._senders.discard(sender)
        self._send_soon()

    async def _send_next(self) -> None:
        self._sender_is_due = False
        taken = [self._queue.popleft() for _ in range(min(len(self._queue), _BATCH_ITEMS))]
        self._send_soon()
        try:
            await self._send_in_batches(await self._complete([w for w in taken if not w.result.done()]))
        except Exception as error:
            _fail(taken, error)
        except asyncio.CancelledError:
            for waiting in taken:
                waiting.result.cancel()
            raise

    async def _complete(self, taken: list[_Waiting]) -> list[_Waiting]:
        """Puts the workflow into each request. A source is looked at once, however many share it."""
        parts: dict[object, SubmitRunRequest | Exception] = {}
        for waiting in taken:
            if waiting.source.key not in parts:
                try:
                    parts[waiting.source.key] = await self._sources.request_part(waiting.source)
                except Exception as error:
                    parts[waiting.source.key] = error
            part = parts[waiting.source.key]
            if isinstance(part, Exception):
                _fail([waiting], part)
            else:
                waiting.request.MergeFrom(part)
                waiting.request.request_id = new_request_id()
        return [waiting for waiting in taken if not waiting.result.done()]

    async def _send_in_batches(self, ready: list[_Waiting]) -> None:
        batch: list[_Waiting] = []
        size = 0
        for waiting in ready:
            size += (own_size := waiting.request.ByteSize())
            if batch and size > _BATCH_BYTES:
                await self._send(batch)
                batch, size = [], own_size
            batch.append(waiting)
        if batch:
            await self._send(batch)

    async def _send(self, batch: list[_Waiting]) -> None:
        request = BatchSubmitRunsRequest(requests=[waiting.request for waiting in batch])
        try:
            response = await self._transport.call(request, BatchSubmitRunsResponse, since_s=batch[-1].since_s)
        except RaftlineError as error:
            if error.reason in ("NO_QUORUM", "UNREACHABLE"):
                error.args = (f"{error} The run may yet be accepted; a key makes it safe to submit again.",)
            _fail(batch, error)
            return
        for waiting, result in zip(batch, response.results, strict=True):
            if waiting.result.done():
                continue
            if result.run_id:
                waiting.result.set_result(result)
            elif result.error.reason == ERROR_REASON_FOLDER_MISSING and waiting.may_upload_again:
                self._sources.forget_upload(waiting.request.folder)
                waiting.request.ClearField("workflow")
                self._queue.append(waiting._replace(may_upload_again=False))
            else:
                reason = ErrorReason.Name(result.error.reason).removeprefix("ERROR_REASON_")
                waiting.result.set_exception(error_for(reason, result.error.message))


def _fail(batch: list[_Waiting], error: Exception) -> None:
    for waiting in batch:
        if not waiting.result.done():
            waiting.result.set_exception(error)
