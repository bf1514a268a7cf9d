"""Tools: a schema from a function's signature, and a result from whatever the function does."""

import asyncio
import contextvars
import inspect
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import Any, get_args, get_type_hints

import msgspec

from runwire.agents.job import Job
from runwire.agents.turn import Call
from runwire_protocol import wire
from runwire_protocol import work as w
from runwire_protocol.errors import RunwireError, TurnEnded, TurnFailed
from runwire_protocol.logs import log
from runwire_protocol.parts import ToolCall

Approval = bool | Callable[[Call], Any]


class Tool:
    def __init__(
        self, function: Callable[..., Any], name: str, approval: Approval, timeout_s: float | None
    ) -> None:
        self._function, self._approval = function, approval
        self.traits = wire.checked(w.Traits(timeout_s))
        hints = get_type_hints(function, include_extras=True)
        parameters = inspect.signature(function).parameters.values()
        if any(p.kind in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
            raise TypeError(
                f"A model passes arguments by name, so the tool {name} needs named parameters only"
            )
        self._supplied = [p.name for p in parameters if Call in (hint := hints.get(p.name), *get_args(hint))]
        fields = [_field(p, hints.get(p.name, Any)) for p in parameters if p.name not in self._supplied]
        self._arguments = msgspec.defstruct("Arguments_", fields, kw_only=True, forbid_unknown_fields=True)
        self.spec = wire.checked(w.ToolSpec(name, inspect.getdoc(function) or "", _schema(self._arguments)))

    async def serve(self, job: Job, threads: Executor) -> None:
        (part,) = job.assignment.message.parts
        assert isinstance(part, ToolCall)
        call = Call(job, job.offer.job, part)
        try:
            arguments = msgspec.structs.asdict(
                msgspec.convert(part.arguments, self._arguments, dec_hook=_validate)
            )
        except msgspec.ValidationError as error:
            await call.finish(f"The arguments do not fit the tool: {error}.", is_error=True)
            return
        try:
            if not job.assignment.approved and await self._needs_approval(call):
                await job.operations.do(w.RequestApproval())
                return
            output = await self._run(arguments | dict.fromkeys(self._supplied, call), threads)
        except (TurnFailed, TurnEnded) as error:
            await call.finish(error.message, is_error=True)
        except (Exception, asyncio.CancelledError, SystemExit) as error:
            if job.cancelled:
                raise
            log.exception("tool_failed", run=call.run_id, tool=call.name, call=call.id)
            shown = (
                error.message
                if isinstance(error, RunwireError)
                else f"The tool raised {type(error).__name__}."
            )
            await call.finish(shown, is_error=True)
        else:
            await call.finish(output)

    async def _needs_approval(self, call: Call) -> bool:
        needed = self._approval(call) if callable(self._approval) else self._approval
        return bool(await needed if inspect.isawaitable(needed) else needed)

    async def _run(self, arguments: dict[str, Any], threads: Executor) -> Any:
        if inspect.iscoroutinefunction(self._function):
            return await self._function(**arguments)
        in_context = partial(contextvars.copy_context().run, self._function, **arguments)
        output = await asyncio.get_running_loop().run_in_executor(threads, _guard, in_context)
        return await output if inspect.isawaitable(output) else output


def _guard(function: Callable[[], Any]) -> Any:
    try:
        return function()
    except StopIteration as error:  # a future cannot carry it, and would never finish
        raise RuntimeError("The tool raised StopIteration") from error


def _field(parameter: inspect.Parameter, kind: Any) -> Any:
    if parameter.default is parameter.empty:
        return parameter.name, kind
    if isinstance(parameter.default, str | int | float | None):
        return parameter.name, kind, parameter.default
    return parameter.name, kind, msgspec.field(default_factory=lambda: parameter.default)


def _validate(kind: Any, value: Any) -> Any:
    return kind.model_validate(value)


def _schema(arguments: type) -> dict[str, Any]:
    definitions: dict[str, Any] = {}

    def of_model(kind: Any) -> dict[str, Any]:
        if not hasattr(kind, "model_json_schema"):
            raise TypeError(f"A tool's parameter cannot be a {kind.__name__}: it has no JSON Schema")
        schema: dict[str, Any] = kind.model_json_schema()
        definitions.update(schema.pop("$defs", {}))
        return schema

    _, components = msgspec.json.schema_components([arguments], schema_hook=of_model)
    schema: dict[str, Any] = components.pop(arguments.__name__)
    del schema["title"]
    definitions |= components
    return schema | ({"$defs": definitions} if definitions else {})
