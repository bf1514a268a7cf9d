"""Scripted responses in the two APIs that the SDK's models speak, and each API's rules for a request."""

import json
from itertools import count, pairwise

import agents
from openai import AsyncOpenAI

from tests.client.adapters.model_server import DONE, delta, event, fragment

CLOSED = "closed"
"""The ending of a stream that just stops."""


def call(name, id=None, **arguments):
    return {"name": name, "call_id": id or f"call_{name}", "arguments": json.dumps(arguments)}


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]] if text else []


class Api:
    def __init__(self, server):
        self.server = server
        self.client = AsyncOpenAI(base_url=server.url, api_key="none", max_retries=0)
        self.model = self.model_class("deepseek-r1", self.client)

    def agent(self, name="Helper", **options):
        return agents.Agent(name, model=self.model, **options)

    def play(self, *responses):
        """Play these, each unless its request breaks a rule of the API. A string is an answer."""

        def checked(response):
            def respond(request):
                if fault := self.fault_in(request[self.field]):
                    return 400, fault
                given = response(request) if callable(response) else response
                return self.reply(given) if isinstance(given, str) else given

            return respond

        self.server.play(*map(checked, responses))

    @property
    def sent(self):
        """The conversation in the last request, as JSON text."""
        return json.dumps(self.server.requests[-1][self.field])


class ChatApi(Api):
    model_class, field = agents.OpenAIChatCompletionsModel, "messages"

    def reply(self, text="", *, calls=(), reasoning="", ending=None):
        pieces = [delta(reasoning_content=half) for half in halves(reasoning)]
        pieces += [delta(content=half) for half in halves(text)]
        for index, each in enumerate(calls):
            pieces.append(fragment(index, each["call_id"], each["name"], ""))
            pieces += [fragment(index, arguments=half) for half in halves(each["arguments"])]
        if ending == CLOSED:
            return pieces
        usage = event(choices=[], usage={"prompt_tokens": 10, "completion_tokens": 3, "total_tokens": 13})
        return [*pieces, delta(ending or ("tool_calls" if calls else "stop")), usage, DONE]

    def fault_in(self, messages):
        owed = []
        for message in messages:
            if message["role"] == "tool" and message["tool_call_id"] in owed:
                owed.remove(message["tool_call_id"])
            elif owed or message["role"] == "tool":
                return "Each call must be followed by its result"
            owed += [each["id"] for each in message.get("tool_calls", ())]
        roles = [message["role"] for message in messages]
        return "Unexpected order of roles" if ("tool", "user") in pairwise(roles) or owed else None


class ResponsesApi(Api):
    model_class, field = agents.OpenAIResponsesModel, "input"

    def __init__(self, server):
        super().__init__(server)
        self._numbers = count(1)
        self._followers = {}

    def reply(self, text="", *, calls=(), reasoning="", ending=None, hosted=(), annotations=()):
        number, output = next(self._numbers), []
        if reasoning:
            summary = [{"type": "summary_text", "text": reasoning}]
            sealed = {"encrypted_content": f"sealed{number}"}
            output.append({"type": "reasoning", "id": f"rs_{number}", "summary": summary, **sealed})
        output += hosted
        if text:
            content = [{"type": "output_text", "text": text, "annotations": list(annotations)}]
            message = {"role": "assistant", "status": "completed", "content": content}
            output.append({"type": "message", "id": f"msg_{number}", **message})
        output += [{"type": "function_call", "id": f"fc_{number}{each['name']}", **each} for each in calls]
        if reasoning and len(output) > 1:
            self._followers[output[0]["id"]] = output[1]["id"]
        pieces = [piece for index, item in enumerate(output) for piece in _events_of(item, index)]
        return pieces if ending == CLOSED else [*pieces, _ending(number, output, ending)]

    def fault_in(self, items):
        for item, following in pairwise([*items, {}]):
            if item.get("type") == "reasoning" and following.get("id") != self._followers.get(item["id"], 0):
                return "An item of type 'reasoning' was provided without its required following item"
        ids = [
            sorted(item["call_id"] for item in items if item.get("type") == type)
            for type in ("function_call", "function_call_output")
        ]
        return None if ids[0] == ids[1] else "No tool output found for function call"


def _events_of(item, index):
    yield event(type="response.output_item.added", output_index=index, item=item)
    match item:
        case {"type": "reasoning", "summary": [{"text": text}]}:
            type = "response.reasoning_summary_text.delta"
        case {"type": "message", "content": [{"text": text}]}:
            type = "response.output_text.delta"
        case {"type": "function_call", "arguments": text}:
            type = "response.function_call_arguments.delta"
        case _:
            type = text = ""
    yield from (event(type=type, output_index=index, summary_index=0, delta=half) for half in halves(text))
    yield event(type="response.output_item.done", output_index=index, item=item)


def _ending(number, output, ending):
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    usage = {"input_tokens": 10, "output_tokens": 3, "total_tokens": 13, **details}
    response = {"id": f"resp_{number}", "model": "deepseek-r1", "output": output, "usage": usage}
    if ending == "error":
        error = {"code": "server_error", "message": "The GPU fell over"}
        return event(type="response.failed", response={**response, "status": "failed", "error": error})
    if ending:
        reason = {"reason": {"length": "max_output_tokens"}.get(ending, ending)}
        return event(type="response.incomplete", response={**response, "incomplete_details": reason})
    return event(type="response.completed", response=response)
