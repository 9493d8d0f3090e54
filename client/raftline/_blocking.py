"""Makes blocking methods of the asyncio client's, by running them on one background event loop."""

import asyncio
import contextvars
import os
import threading
from collections import deque
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class _Call:
    __slots__ = ("coroutine", "ended", "task")
    task: asyncio.Task[Any]

    def __init__(self, coroutine: Coroutine[Any, Any, Any]) -> None:
        self.coroutine = coroutine
        self.ended = threading.Lock()
        self.ended.acquire()

    def start(self) -> None:
        self.task = asyncio.create_task(self.coroutine)
        self.task.add_done_callback(lambda _: self.ended.release())


class _Background:
    """Cheaper than run_coroutine_threadsafe, since calls that arrive together wake the loop once."""

    def __init__(self) -> None:
        self.forget_loop()

    def forget_loop(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._starting = threading.Lock()
        self._arrived: deque[_Call] = deque()
        self._woken = False

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        loop = self._loop or self._start()
        self._arrived.append(call := _Call(coroutine))
        if not self._woken:
            self._woken = True
            loop.call_soon_threadsafe(self._start_arrived, context=contextvars.Context())
        try:
            call.ended.acquire()
        except BaseException:  # Ctrl-C, or another signal handler's exception.
            loop.call_soon_threadsafe(self._cancel, call)
            raise
        result: T = call.task.result()
        return result

    def _start(self) -> asyncio.AbstractEventLoop:
        with self._starting:
            if not self._loop:
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=self._loop.run_forever, name="raftline", daemon=True).start()
            return self._loop

    def _start_arrived(self) -> None:
        self._woken = False
        while self._arrived:
            self._arrived.popleft().start()

    def _cancel(self, call: _Call) -> None:
        self._start_arrived()
        call.task.cancel()


_background = _Background()
run = _background.run
if hasattr(os, "register_at_fork"):  # The loop's thread does not come along into a forked child.
    os.register_at_fork(after_in_child=_background.forget_loop)


def blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]:
    """For a class that keeps its asyncio twin in `_twin`."""

    @wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return run(method(self._twin, *args, **kwargs))

    return call


def blocking_stream(
    method: Callable[Concatenate[Any, P], AsyncGenerator[T]],
) -> Callable[Concatenate[Any, P], Generator[T, None, None]]:
    @wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        # If the caller stops early, asyncio's own finalizer closes the stream on its loop.
        items = method(self._twin, *args, **kwargs)
        while (item := run(_next(items))) is not None:
            yield item

    return call


async def _next(items: AsyncGenerator[T]) -> T | None:
    return await anext(items, None)
