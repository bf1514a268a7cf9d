"""The worker library, which runs a user's agents and tools for a broker.

A user fills a `Worker` (`worker`) with functions. Serving it starts a `WorkerSession` (`session`), which
sends heartbeats and makes a `Job` (`job`) of each turn or tool call that the broker offers. `offered_agent`
and `offered_tool` run the user's function for a job, and give it a `Turn` or a `Call` (`turn`). What the
function does with that goes to the broker as `operations`.
"""
