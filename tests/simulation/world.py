"""Processes on a virtual clock. Each has an event loop of its own, so it can be paused or killed alone."""

import asyncio
import math
import random

EPOCH = 1_800_000_000
UNHANDLED_ERROR = "No error goes unhandled"


class _NoSelector:
    def select(self, timeout):
        return ()


class Process(asyncio.BaseEventLoop):
    def __init__(self, world, name, skew_s):
        super().__init__()
        self.world, self.name, self.skew_s = world, name, skew_s
        self.alive, self.paused = True, False
        self._selector = _NoSelector()
        self._clock_resolution = 1e-9
        self.set_exception_handler(lambda _, context: world.crashed(self, context))

    def time(self):
        return self.world.now

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass

    def step(self):
        self.world.current = self
        asyncio._set_running_loop(self)
        try:
            self._run_once()
        finally:
            asyncio._set_running_loop(None)


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.now = 0.0
        self.processes = []
        self.current = None
        self.violation = None
        self.over = False
        self._lines = []

    def start(self, name, coroutine, skew_s=0.0):
        process = Process(self, name, skew_s)
        self.processes.append(process)
        process.main = process.create_task(coroutine)
        process.main.add_done_callback(lambda task: task.cancelled() or task.result())
        return process

    def run(self, until):
        """Step each process with something due, or else move the clock, until `until()` or a violation."""
        while not (self.violation or until()):
            soonest = math.inf
            for process in self.processes:
                if process.alive and not process.paused:
                    due = (
                        self.now
                        if process._ready
                        else process._scheduled[0]._when
                        if process._scheduled
                        else math.inf
                    )
                    if due <= self.now:
                        process.step()
                    soonest = due if due < soonest else soonest
            self.now = max(self.now, soonest)

    def end(self):
        """Unwind every task, the dead processes' too, so that none is left for the garbage collector."""
        self.over = True
        for process in self.processes:
            while tasks := asyncio.all_tasks(process):
                for task in tasks:
                    task.cancel()
                process.step()
            process.close()

    def wall(self):
        return EPOCH + self.now + (self.current.skew_s if self.current else 0)

    def chance(self, probability):
        return self.random.random() < probability

    def say(self, *words):
        if not self.over:
            self._lines.append((self.now, self.current.name if self.current else "", words))

    def fail(self, promise, *words):
        if not (self.over or self.violation):
            self.say("VIOLATION", *words)
            self.violation = f"{promise}: {' '.join(map(str, words))}"

    def crashed(self, process, context):
        self.fail(UNHANDLED_ERROR, process.name, context["message"], repr(context.get("exception")))

    def transcript(self):
        return "\n".join(f"{at:8.4f} {who:9} {' '.join(map(str, words))}" for at, who, words in self._lines)
