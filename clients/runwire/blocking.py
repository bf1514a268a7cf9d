"""The blocking client, `connect_sync`, for code that is not async.

The ordinary async client runs on an event loop in a background thread. The user holds proxies, which forward
any public method to that loop and wait for its result. So a new method of a handle needs no code here.
"""

import asyncio
import inspect
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, Future
from contextlib import AsyncExitStack
from functools import partial, wraps
from typing import Any, Self

from runwire.admin import Change
from runwire.client import Client, connect
from runwire.config.addresses import DEFAULT_URL
from runwire.runs import Handle
from runwire.views import View
from runwire_protocol.errors import RunwireError

_END = object()
"""Returned in place of an item when an async iterator is exhausted."""


def _closed_error() -> RunwireError:
    return RunwireError("unreachable", "This client is closed. Call `connect_sync` again for a new one.")


class LoopThread:
    """An event loop on a thread of its own, started by the first call. Any thread may call into it.

    anyio's blocking portal does the same, but gives a caller the means to cancel only once the loop has taken
    the call. After a Ctrl-C while the loop is busy, the call would go on unseen.
    """

    def __init__(self) -> None:
        self.exit_stack = AsyncExitStack()
        """The async context managers to exit on the loop before the thread ends."""
        self._lock = threading.Lock()
        """Ensures that no call is given to a loop that was told to stop, where it would wait for ever."""
        self._thread = threading.Thread(target=self._run_loop, name="runwire", daemon=True)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._stop = asyncio.Event()
        self._pid: int | None = None
        self.closed = False

    @property
    def forked(self) -> bool:
        """Whether this process is a fork of the one that started the thread, and so lacks the thread."""
        return self._pid not in (None, os.getpid())

    def call(self, function: Callable[[], Any]) -> Any:
        """Call `function` on the loop, await what it returns if that is awaitable, and return the result."""
        if self.forked:
            raise RunwireError(
                "invalid",
                "This client was first used before the process forked, and its thread stayed in the parent. "
                "Use it only after the fork, or call `connect_sync` again here.",
            )
        if threading.current_thread() is self._thread:  # called from the predicate of `until`, for example
            return _refuse_coroutine(function())
        future = self._submit(function)
        try:
            return future.result()
        except CancelledError:
            raise _closed_error() from None
        finally:
            future.cancel()  # after Ctrl-C, the call must not go on unseen

    def close(self) -> None:
        """Stop the loop, which cancels the calls that still wait, and wait for the thread to end."""
        if self.forked:
            return
        with self._lock:
            if self._loop and not self.closed:
                self._loop.call_soon_threadsafe(self._stop.set)
            self.closed = True
        if self._loop:
            self._thread.join()

    def _submit(self, function: Callable[[], Any]) -> Future[Any]:
        """Schedule `function` on the loop, after starting the thread if this is the first call."""

        async def call_and_await() -> Any:
            result = function()
            return await result if inspect.isawaitable(result) else result

        with self._lock:
            if self.closed:
                raise _closed_error()
            if not self._loop:
                self._pid = os.getpid()
                self._loop = asyncio.new_event_loop()
                self._thread.start()
            return asyncio.run_coroutine_threadsafe(call_and_await(), self._loop)

    def _run_loop(self) -> None:
        loop = self._loop
        assert loop
        with asyncio.Runner(loop_factory=lambda: loop) as runner:  # leaving it cancels every waiting call
            try:
                runner.run(self._stop.wait())
            finally:
                with self._lock:
                    self.closed = True
                runner.run(self.exit_stack.aclose())


def _refuse_coroutine(result: Any) -> Any:
    """Return `result`, or raise `invalid` if it is a coroutine: the loop's thread cannot wait for one."""
    if inspect.iscoroutine(result):
        result.close()
        raise RunwireError("invalid", "A predicate cannot wait for the broker. Call this after `until`.")
    return result


class BlockingProxy:
    """A proxy for a `Client`, a `Run` or another handle, with blocking forms of its methods."""

    def __init__(self, loop_thread: LoopThread, target: Any) -> None:
        self._loop_thread = loop_thread
        self._target = target

    def __repr__(self) -> str:
        return repr(self._target)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in vars(self._target):  # ids never change, so they outlive the loop
            return vars(self._target)[name]
        member = getattr(type(self._target), name, None)
        if not inspect.isfunction(member):
            return self._call(lambda: getattr(self._target, name))
        return self._blocking_method(member)

    def _blocking_method(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap a method of the target's class in a function that calls it on the loop, and waits."""

        @wraps(function)
        def method(*args: Any, **kwargs: Any) -> Any:
            target = self._get_target()
            arguments = [_unwrapped(value) for value in args]
            options = {name: _unwrapped(value) for name, value in kwargs.items()}
            return self._call(lambda: function(target, *arguments, **options))

        return method

    def _get_target(self) -> Any:
        return self._target

    def _call(self, function: Callable[[], Any]) -> Any:
        """Call `function` on the loop. A view, handle or async generator that it returns is made blocking."""
        result = self._loop_thread.call(function)
        if isinstance(result, View):
            return BlockingView(self._loop_thread, result)
        if isinstance(result, Handle):
            return BlockingProxy(self._loop_thread, result)
        return BlockingIterator(self._loop_thread, result) if inspect.isasyncgen(result) else result


class BlockingIterator:
    """The items of an async iterator, for `for`. A `Change` among them gets an `ack` that blocks."""

    def __init__(self, loop_thread: LoopThread, items: Any) -> None:
        self._loop_thread = loop_thread
        self._items = items

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        item = self._loop_thread.call(lambda: anext(self._items, _END))
        if item is _END:
            raise StopIteration
        if isinstance(item, Change):
            vars(item)["ack"] = partial(self._loop_thread.call, vars(item)["_acknowledge"])
        return item

    def close(self) -> None:
        self._loop_thread.call(self._items.aclose)


class BlockingView(BlockingProxy):
    """A proxy for a `View`, which is opened by `with` and iterated by `for`."""

    def __enter__(self) -> Self:
        self._loop_thread.call(self._target.__aenter__)
        return self

    def __exit__(self, *_: object) -> None:
        if not (self._loop_thread.closed or self._loop_thread.forked):
            self._loop_thread.call(self._target.__aexit__)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return next(BlockingIterator(self._loop_thread, self._target))


class BlockingClient(BlockingProxy):
    """A proxy for a `Client`, which connects when it is first used, and owns the background thread."""

    def __init__(self, url: str, data: str | os.PathLike[str] | None, space: str, timeout_s: float) -> None:
        super().__init__(LoopThread(), None)
        self._url = url
        self._data = data
        self._space = space
        self._timeout_s = timeout_s
        self._connecting: asyncio.Task[Client] | None = None

    def __repr__(self) -> str:
        where = repr(self._url) if self._data is None else f"data={self._data!r}"
        return f"connect_sync({where}, space={self._space!r})"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        member = getattr(Client, name)
        if isinstance(member, property):
            return self._call(partial(getattr, self._get_target(), name))
        return self._blocking_method(member)

    def __enter__(self) -> Self:
        try:
            self._get_target()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection and end its thread. Calls that still wait raise `unreachable`."""
        self._loop_thread.close()

    def _get_target(self) -> Any:
        return self._target or self._loop_thread.call(self._connect)

    async def _connect(self) -> Client:
        """Connect to the broker. Threads share one attempt, and the call after a failed one tries again."""
        if not self._connecting or (self._connecting.done() and self._connecting.exception()):
            opening = connect(self._url, data=self._data, space=self._space, timeout_s=self._timeout_s)
            self._connecting = asyncio.create_task(self._loop_thread.exit_stack.enter_async_context(opening))
        self._target = client = await asyncio.shield(self._connecting)
        return client


def _unwrapped(value: Any) -> Any:
    """Return an argument with each proxy replaced by its target, also among the values of a layout.

    An iterator is read here, on the caller's thread. On the loop it could block, or call this client again.
    """
    if isinstance(value, Mapping) and any(isinstance(item, BlockingProxy) for item in value.values()):
        return {key: _unwrapped(item) for key, item in value.items()}
    if isinstance(value, BlockingProxy):
        return value._target
    return list(value) if isinstance(value, Iterator) else value


def connect_sync(
    url: str = DEFAULT_URL,
    *,
    data: str | os.PathLike[str] | None = None,
    space: str = "default",
    timeout_s: float = 10,
) -> BlockingClient:
    """A client with the calls of `connect`, blocking: `with` for `async with`, and `for` for `async for`.

    Any number of threads may share it. Use it in a `with`, or keep it in a module and `close()` it if you
    wish. Without `with` it connects at its first call, so a server may import it and then fork.
    The predicate of `until` runs on the client's own thread, and must not block.
    """
    return BlockingClient(url, data, space, timeout_s)
