"""A client that asks as fast as it can and never reads: `python -m tests.support.flooder URL KIND SPACE`."""

import sys
import time

import zmq
from msgspec import Raw

from runwire.config.local_key import keys_of
from runwire_protocol import commands as c
from runwire_protocol import wire

LONGEST_S = 50
REQUESTS = {
    "snapshots": lambda number: c.Sync("run/large"),
    "messages": lambda number: c.GetMessage("large", "first"),
    "missing runs": lambda number: c.Sync(f"run/missing-{number}"),
    "sends": lambda number: c.SendMessage("large", f"flood-{number}", "More"),
}

if __name__ == "__main__":
    socket, request = zmq.Context().socket(zmq.DEALER), REQUESTS[sys.argv[2]]
    socket.rcvhwm, socket.sndhwm, socket.sndtimeo, socket.linger = 1, 4, 1000 * LONGEST_S, 0
    for name, value in keys_of(None).options.items():
        setattr(socket, name, value)
    socket.connect(sys.argv[1])
    space, end, number = sys.argv[3], time.monotonic() + LONGEST_S, 0
    while time.monotonic() < end:
        numbers = range(number + 1, (number := number + 1000) + 1)
        envelopes = (wire.WireRequest(n, space, f"id-{n}", Raw(wire.pack(request(n)))) for n in numbers)
        socket.send(wire.frame(map(wire.pack, envelopes)))
        if number == 10_000:
            print("ready")
