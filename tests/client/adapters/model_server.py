"""A chat-completions server that plays the responses it is given, byte for byte."""

import asyncio
import json
import re

KEY = "sk-very-secret"
DONE = b"data: [DONE]\n\n"
HOLD = object()
"""Send no more, until the client hangs up."""
DROP = object()
"""Close the connection in the middle of the body."""


def event(**chunk):
    return f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n".encode()


def delta(finish=None, **fields):
    return event(choices=[{"index": 0, "delta": fields, "finish_reason": finish}])


def fragment(index, id=None, name=None, arguments=None, **more):
    return delta(
        tool_calls=[{"index": index, "id": id, "function": {"name": name, "arguments": arguments}, **more}]
    )


def says(text):
    return [delta(content=text), delta("stop"), DONE]


CALLED = [delta("tool_calls"), DONE]


class ModelServer:
    def __init__(self):
        self.responses, self.requests, self.heads = [], [], []
        self.hung_up = asyncio.Event()

    def play(self, *responses):
        """Each is a list of pieces of a stream, or a status and a message or an error's object, or a
        function that gives either for a request. The last one repeats.
        """
        self.responses = list(responses)

    async def handle(self, reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        length = int(re.search(r"(?i)content-length: (\d+)", head)[1])
        self.heads.append(head)
        self.requests.append(json.loads(await reader.readexactly(length)))
        response = self.responses.pop(0) if len(self.responses) > 1 else self.responses[0]
        if callable(response):
            response = response(self.requests[-1])
        status = 200
        if isinstance(response, tuple):
            status, said = response
            response = [json.dumps(said if isinstance(said, dict) else {"error": {"message": said}}).encode()]
        writer.write(
            b"HTTP/1.1 %d X\r\nTransfer-Encoding: chunked\r\nConnection: close\r\nRetry-After-Ms: 1\r\n\r\n"
            % status
        )
        for piece in [*response, b""]:
            if piece is HOLD:
                await reader.read()
                self.hung_up.set()
            if piece in (HOLD, DROP):
                break
            writer.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        writer.close()
