"""What `runwire stress` runs: load and faults on real processes, and a verdict on each promise.

`runner.py` starts a broker, workers, viewers and consumers as child processes, which are in `programs/`,
and talks to them through `control/`. In its own process it runs the simulated `users/` and injects
`faults.py`. Every process checks what it sees with `judging/`. The findings gather in `state.py`, from which
`report.py` makes the verdicts.

Beside the ordinary users' spaces there are two special ones. The *greedy space* overloads the system on
purpose. The *quiet space* has one modest user, whose waits are timed to show that others' load does no harm.
"""
