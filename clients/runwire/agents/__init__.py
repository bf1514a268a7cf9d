"""The worker library, which runs a user's agents and tools for a broker.

A user registers functions with a `Worker`. Serving it starts a `WorkerSession`, which sends heartbeats and
makes a `Job` of each turn or tool call that the broker offers. An `OfferedAgent` or `OfferedTool` runs the
user's function for a job, and gives it a `Turn` or a `Call`. What the function does with that object goes to
the broker through the job's `OperationQueue`, and its deltas through the session's `WriteBatcher`.
"""
