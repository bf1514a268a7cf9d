"""Reading the change log in tests."""

from contextlib import aclosing

from runwire_protocol.ids import new_id


async def read_through(changes, is_last, *, ack=False):
    """The next changes of an iterator, through the first for which `is_last` holds."""
    found = []
    async for change in changes:
        found.append(change)
        if ack:
            await change.ack()
        if is_last(change):
            break
    return found


async def logged(client, consumer=None, **options):
    """All that a consumer has left to read in the client's space. A new run marks the end."""
    end = await client.create_run(agents=["nobody"])
    async with aclosing(client.admin.changes(consumer or new_id())) as changes:
        *found, last = await read_through(changes, lambda change: change.run_id == end.id, **options)
    return [change for change in found if change.space == last.space]


def kinds(changes):
    return [change.kind for change in changes]
