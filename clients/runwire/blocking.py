"""The client for code that is not async: the same objects, called on one background loop."""

import asyncio
import inspect
import os
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from concurrent.futures import CancelledError, Future
from contextlib import AsyncExitStack
from functools import wraps
from typing import Any, Self

from runwire.client import Client, connect
from runwire.config.addresses import DEFAULT_URL
from runwire.runs import Handle
from runwire.views import View
from runwire_protocol.errors import RunwireError

_END = object()


def _closed() -> RunwireError:
    return RunwireError("unreachable", "This client is closed. Call `connect_sync` again for a new one.")


class Background:
    """An event loop on a thread of its own, started by the first call. Any thread may call into it."""

    def __init__(self) -> None:
        self.exits = AsyncExitStack()
        """What to leave, on the loop, when it closes."""
        self._lock = threading.Lock()
        """Nothing is handed to the loop after it has been told to stop, so no caller waits for ever."""
        self._thread = threading.Thread(target=self._serve, name="runwire", daemon=True)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._stop = asyncio.Event()
        self._pid: int | None = None
        self.closed = False

    @property
    def forked(self) -> bool:
        return self._pid not in (None, os.getpid())

    def call(self, function: Callable[[], Any]) -> Any:
        """Call `function` on the loop, await what it returns if that is awaitable, and return the result."""
        if self.forked:
            raise RunwireError(
                "invalid",
                "This client was first used before the process forked, and its thread stayed in the parent. "
                "Use it only after the fork, or call `connect_sync` again here.",
            )
        if threading.current_thread() is self._thread:
            return self._from_a_predicate(function())
        future = self._submit(function)
        try:
            return future.result()
        except CancelledError:
            raise _closed() from None
        finally:
            future.cancel()  # after Ctrl-C, the call must not go on unseen

    def close(self) -> None:
        if self.forked:
            return
        with self._lock:
            if self._loop and not self.closed:
                self._loop.call_soon_threadsafe(self._stop.set)
            self.closed = True
        if self._loop:
            self._thread.join()

    def _submit(self, function: Callable[[], Any]) -> Future[Any]:
        async def called() -> Any:
            result = function()
            return await result if inspect.isawaitable(result) else result

        with self._lock:
            if self.closed:
                raise _closed()
            if not self._loop:
                self._pid, self._loop = os.getpid(), asyncio.new_event_loop()
                self._thread.start()
            return asyncio.run_coroutine_threadsafe(called(), self._loop)

    def _from_a_predicate(self, result: Any) -> Any:
        if inspect.iscoroutine(result):
            result.close()
            raise RunwireError("invalid", "A predicate cannot wait for the broker. Call this after `until`.")
        return result

    def _serve(self) -> None:
        loop = self._loop
        assert loop
        with asyncio.Runner(loop_factory=lambda: loop) as runner:  # leaving it cancels every waiting call
            try:
                runner.run(self._stop.wait())
            finally:
                with self._lock:
                    self.closed = True
                runner.run(self.exits.aclose())


class Blocking:
    """A `Client`, `Run`, `Sent`, `Workspace` or `Tab` whose calls block."""

    def __init__(self, background: Background, target: Any) -> None:
        self._background, self._target = background, target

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
        return self._method(member)

    def _method(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def method(*args: Any, **kwargs: Any) -> Any:
            target, options = self._connected(), {name: _unwrapped(value) for name, value in kwargs.items()}
            return self._call(lambda: function(target, *map(_unwrapped, args), **options))

        return method

    def _connected(self) -> Any:
        return self._target

    def _call(self, function: Callable[[], Any]) -> Any:
        result = self._background.call(function)
        if isinstance(result, View):
            return BlockingView(self._background, result)
        if isinstance(result, Handle):
            return Blocking(self._background, result)
        return self._iterate(result) if inspect.isasyncgen(result) else result

    def _iterate(self, items: AsyncIterator[Any]) -> Iterator[Any]:
        return iter(lambda: self._background.call(lambda: anext(items, _END)), _END)


class BlockingView(Blocking):
    """A `View` for `with` and `for`."""

    def __enter__(self) -> Self:
        self._background.call(self._target.__aenter__)
        return self

    def __exit__(self, *_: object) -> None:
        if not (self._background.closed or self._background.forked):
            self._background.call(self._target.__aexit__)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return next(self._iterate(self._target))


class BlockingClient(Blocking):
    """A `Client` that connects when it is first used."""

    def __init__(self, url: str, data: str | os.PathLike[str] | None, space: str, timeout_s: float) -> None:
        super().__init__(Background(), None)
        self._url, self._data, self._space, self._timeout_s = url, data, space, timeout_s
        self._connecting: asyncio.Task[Client] | None = None

    def __repr__(self) -> str:
        where = repr(self._url) if self._data is None else f"data={self._data!r}"
        return f"connect_sync({where}, space={self._space!r})"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._method(getattr(Client, name))

    def __enter__(self) -> Self:
        try:
            self._connected()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection and end its thread. Calls that still wait raise `unreachable`."""
        self._background.close()

    def _connected(self) -> Any:
        return self._target or self._background.call(self._connect)

    async def _connect(self) -> Client:
        """Threads share one attempt, and the call after a failed one makes another."""
        if not self._connecting or (self._connecting.done() and self._connecting.exception()):
            opening = connect(self._url, data=self._data, space=self._space, timeout_s=self._timeout_s)
            self._connecting = asyncio.create_task(self._background.exits.enter_async_context(opening))
        self._target = client = await asyncio.shield(self._connecting)
        return client


def _unwrapped(value: Any) -> Any:
    """A run is passed alone, or as a value of a layout."""
    if isinstance(value, Mapping) and any(isinstance(item, Blocking) for item in value.values()):
        return {key: _unwrapped(item) for key, item in value.items()}
    return value._target if isinstance(value, Blocking) else value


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
