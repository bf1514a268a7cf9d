"""Reading the data of server-sent events from a response's bytes."""

import pytest

from runwire.adapters import sse

STREAM = ": ping\nevent: x\ndata: a\u2028b\ndata:c\n\ndata: \n\ndata: d\r\n\r\ndata: unfinished".encode()


@pytest.mark.parametrize("size", [1, 7, len(STREAM)])
def test_events_come_whole_however_the_bytes_are_split(size):
    decoder = sse.SseDecoder()
    reads = [STREAM[start : start + size] for start in range(0, len(STREAM), size)]
    assert [data.decode() for read in reads for data in decoder.feed(read)] == ["a\u2028b\nc", "d"]


def test_an_event_of_endless_short_lines_is_refused(monkeypatch):
    monkeypatch.setattr(sse, "LONGEST_EVENT_BYTES", 100)
    decoder = sse.SseDecoder()
    with pytest.raises(sse.EventTooLong):
        for _ in range(100):
            decoder.feed(b"data: 1\n")
