"""The rules of a run. Start at `table.py`, which lists every command with its rule.

Each folder imports only those above it in this list, and the last three do not import each other.

| Folder | Holds |
|---|---|
| `state/` | A run in memory and in the store, and the tables of a turn's and a call's states |
| `transcript/` | Messages, their details and versions, streaming, pending entries, and whose claims count |
| `jobs/` | What turns and calls share: the fence, deadlines, outcomes, questions, children |
| `tools/` | Rounds of tool calls, and approvals |
| `turns/` | Exchanges, the one way out of a turn, and lost workers |
| `lifecycle/` | Creating, configuring, waking, listing, restoring and deleting a run |
| `long_work/` | Erasing, forking and indexing, a chunk at a time |
| `sub_agents/` | Spawning, a child's task, reports, and people's messages to a child |
| `users/` | What people do: send, edit, regenerate, queue, stop, answer, select, annotate, import, delete |
| `workers/` | What workers do: claim, operate, take steering, report usage, and time out |
| `queries/` | History, messages, results and `why` |
"""
