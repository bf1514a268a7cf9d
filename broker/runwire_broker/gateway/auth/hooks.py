"""The operator's hooks, and the one way in which they are called. Whatever goes wrong in a hook refuses."""

import asyncio
import difflib
import importlib
import inspect
import traceback
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from starlette.requests import HTTPConnection

from runwire import File, RunwireError
from runwire_broker.gateway.auth.identity import Action, Identity
from runwire_broker.settings import Settings
from runwire_protocol.logs import log

HOOK_S = 5.0
"""How long one call of a hook may take."""

SendKind = Literal["message", "regenerate", "note", "answer", "append", "data", "tools", "result"]


class Refused(RunwireError):
    """Raise this in a hook to refuse with 403, and show `message` to the caller."""

    def __init__(self, message: str) -> None:
        super().__init__("forbidden", str(message))
        self.args = (message,)


class HookFailed(RunwireError):
    """The refusal for a hook that gave no decision. It says nothing of the cause."""

    def __init__(self) -> None:
        super().__init__("forbidden", "The gateway could not check this request. Its log says why.")


class Send(Struct):
    """What a `before_send` hook gets. The hook may change `text`, `files` and `metadata`.

    `kind` is `message`, `regenerate`, `note`, `answer` or `append`; or for one string of a message's data
    parts, of its tools, or of a screen's result, `data`, `tools` or `result`. `turns` is the most turns that
    this can start, without those of sub-agents, and `agents` are the agents that would take them. `id` is
    the message's, which the change log's `turn_ended` has as `message_id`, or None if it has none yet.
    """

    kind: SendKind
    run_id: str
    text: str
    files: list[File]
    metadata: Any
    agents: tuple[str, ...]
    turns: int
    id: str | None = None


Identify = Callable[[HTTPConnection], Awaitable[Identity | None]]
Authorize = Callable[[Identity, Action], Awaitable[object]]
BeforeSend = Callable[[Identity, Send], Awaitable[object]]


class Hooks(NamedTuple):
    """The hooks that a gateway has."""

    identify: Identify | None = None
    authorize: Authorize | None = None
    before_send: BeforeSend | None = None


NO_HOOKS = Hooks()


def load_hooks(settings: Settings, given: Hooks = NO_HOOKS) -> Hooks:
    """Return the given hooks, or those of the module `hooks`. Raise `invalid` if they cannot work."""
    if settings.hooks and given != NO_HOOKS:
        raise RunwireError("invalid", "Give the gateway its hooks as keywords or by `hooks`, not both.")
    hooks = _import_hooks(settings.hooks) if settings.hooks else given
    for name, hook in hooks._asdict().items():
        if hook is not None and not _is_async(hook):
            raise RunwireError("invalid", f"The hook `{name}` must be a function made with `async def`.")
    if hooks.identify and settings.no_auth:
        raise RunwireError("invalid", "no_auth and the hook `identify` are both set: keep one.")
    if settings.is_exposed and not (settings.has_issuer or hooks.identify):
        raise RunwireError(
            "invalid", f"Off loopback the gateway needs jwt_secret, jwks_url or `{settings.hooks}.identify`."
        )
    return hooks


def _is_async(hook: Any) -> bool:
    return any(map(inspect.iscoroutinefunction, (hook, inspect.unwrap(hook), type(hook).__call__)))


def _import_hooks(name: str) -> Hooks:
    """Import a module's hooks. A misspelled one is refused, since it would leave the gateway open."""
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise RunwireError("invalid", f"hooks is {name!r}, but there is no module {error.name!r}.") from None
    hooks = Hooks(*(getattr(module, hook, None) for hook in Hooks._fields))
    others = [key for key, value in vars(module).items() if inspect.iscoroutinefunction(value)]
    for missing in (key for key, hook in hooks._asdict().items() if hook is None):
        for near in difflib.get_close_matches(missing, others, cutoff=0.85):
            raise RunwireError("invalid", f"The module {name!r} has `{near}`. Did you mean `{missing}`?")
    if hooks == NO_HOOKS:
        raise RunwireError("invalid", f"The module {name!r} has none of: {', '.join(Hooks._fields)}.")
    return hooks


async def call_hook(name: str, hook: Callable[..., Awaitable[Any]], *arguments: Any) -> Any:
    """Return what a hook returns, or raise its `Refused`. For anything else, log it and raise `HookFailed`.

    The hook has a task of its own, so that one which ignores its cancellation holds up no request.
    """

    async def call() -> Any:
        return await hook(*arguments)

    task = asyncio.create_task(call())
    try:
        done, _ = await asyncio.wait([task], timeout=HOOK_S)
    finally:
        task.cancel()
        # Taking the exception keeps asyncio from logging its text.
        task.add_done_callback(lambda _: task.cancelled() or task.exception())
    if not done or task.cancelled():
        raise hook_failed(name, "It was cancelled." if done else f"It took over {HOOK_S:g} s.")
    error = task.exception()
    if isinstance(error, Refused):
        raise Refused(error.message)
    if error:  # its text is left out, since it may quote a message or a cookie
        frames = traceback.extract_tb(error.__traceback__)[1:]
        places = ", ".join(f"{frame.filename}:{frame.lineno}" for frame in frames)
        raise hook_failed(name, f"It raised {type(error).__name__} at {places or 'its call'}.")
    if inspect.iscoroutine(task.result()):  # which would count as true
        task.result().close()
        raise hook_failed(name, "It returned a coroutine. Add `await`.")
    return task.result()


@contextmanager
def checking_result(name: str) -> Iterator[None]:
    """Turn the refusal of what a hook has made into `HookFailed`, as it is not the caller's fault."""
    try:
        yield
    except RunwireError as error:
        raise hook_failed(name, f"What it gave is not valid. {error.message}") from None


def hook_failed(name: str, cause: str) -> HookFailed:
    log.warning("hook_failed", hook=name, cause=cause)
    return HookFailed()
