"""Approving a call with other arguments than the model wrote. Either those run, or the answer is refused."""

from typing import Any, NoReturn

import jsonschema_rs

from runwire_actors.records.types import CallRecord
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_protocol.commands import Answer
from runwire_protocol.content.values import as_text
from runwire_protocol.errors import RunwireError
from runwire_protocol.wire import pack


def changed_arguments(run: LoadedRun, call: CallRecord | None, answer: Answer) -> dict[str, Any] | None:
    """Give the arguments that an answer puts in place of its call's own, or None if it changes nothing.

    Arguments that do not fit the tool's schema, or that the call cannot take, are refused.
    """
    arguments = answer.arguments
    if arguments is None or (call and as_text(arguments) == as_text(call.part.arguments)):
        return None
    if not (call and answer.value):
        raise RunwireError("invalid", "`arguments` go only with an answer that approves a call.")
    if run.rounds[call.round].reported:
        raise RunwireError(
            "invalid",
            "The agent runs this call itself, so it cannot take other arguments. Deny it with a note.",
        )
    run.limits.check_size("The arguments", len(pack(arguments)), "snapshot_bytes")
    try:
        jsonschema_rs.validate(call.parameters, arguments, retriever=_refuse_to_fetch, mask="the value")
    except jsonschema_rs.ValidationError as error:
        where = ".".join(map(str, ["arguments", *error.instance_path]))
        raise RunwireError(
            "invalid", f"That does not fit the tool. At {where[:200]}: {error.message[:500]}."
        ) from None
    return arguments


def _refuse_to_fetch(uri: str) -> NoReturn:
    """Keep the schema validator from reading a file or URL that a `$ref` names, as by default it would."""
    raise LookupError("only references within the schema are followed")


def explain_in_result(arguments: dict[str, Any], output: Any) -> str:
    """Word the result of a call that ran with changed arguments, so that the model learns what really ran.

    The transcript keeps the model's own arguments in the call itself.
    """
    return f"The user changed the arguments to {as_text(arguments)}. With those: {as_text(output)}"
