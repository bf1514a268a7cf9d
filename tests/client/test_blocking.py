"""The blocking client, with threads, Ctrl-C and forks."""

import asyncio
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent

import pytest

import runwire


@pytest.fixture
async def blocking(broker, worker, serve):
    """`await blocking(function)` calls it on a thread, with a blocking client."""

    @worker.agent
    async def echo(turn):
        yield turn.text

    def call(function):
        with runwire.connect_sync(broker.url) as client:
            return function(client)

    await serve(worker)
    return lambda function: asyncio.to_thread(call, function)


async def script(url, source):
    program = f"import os, sys, runwire\nclient = runwire.connect_sync(sys.argv[1])\n{dedent(source)}"
    return await asyncio.create_subprocess_exec(
        sys.executable, "-c", program, url, stdout=asyncio.subprocess.PIPE
    )


async def test_an_iterator_is_read_on_the_callers_thread_and_so_may_use_the_client(blocking):
    def use(client):
        run, copy = (client.create_run(agents=["echo"]) for _ in range(2))
        run.send("Hello").result()
        copy.append(run.export())
        return [message.text for message in copy.history()]

    assert await blocking(use) == ["Hello", "Hello"]


async def test_a_run_is_sent_to_watched_and_iterated(blocking):
    def use(client):
        run = client.create_run("chat", agents=["echo"])
        with run.watch() as view:
            assert run.send("Hello").result()[0].text == "Hello"
            assert (
                view.until(lambda state: view.live and state.activity == "idle") == view.state == run.state()
            )
            assert isinstance(next(view), runwire.Resynced)
            assert any(isinstance(event, runwire.MessageEnded) for event in view)
        with run.watch() as view:
            assert next(view.steps()).seq == view.state.position.seq
            run.delete()
            assert isinstance(list(view)[-1], runwire.RunDeleted)
        with pytest.raises(runwire.RunwireError, match="chat"):
            run.state()

    await blocking(use)


async def test_a_run_can_be_an_argument(blocking):
    def use(client):
        run, workspace = client.create_run("chat", agents=["echo"]), client.workspace("main")
        workspace.save_layout({"a": run, "b": None})
        workspace.tab("b").bind(run)
        workspace.open_tab("c", run=run)
        assert [workspace.tab(id).resolve().state.id for id in "abc"] == ["chat"] * 3

    await blocking(use)


async def test_threads_share_a_client_from_its_first_call(blocking, broker):
    def use(_):
        client = runwire.connect_sync(broker.url)
        with ThreadPoolExecutor(16) as pool:
            sent = pool.map(lambda n: client.create_run(n, agents=["echo"]).send(str(n)), range(48))
            texts = list(pool.map(lambda one: one.result()[0].text, sent))
        client.close()
        return texts

    assert await blocking(use) == [str(n) for n in range(48)]
    assert "runwire" not in [thread.name for thread in threading.enumerate()]


async def test_closing_ends_calls_that_wait_and_refuses_later_ones(blocking):
    def use(client):
        run, waiting = client.create_run(agents=["echo"]), threading.Event()
        with ThreadPoolExecutor() as pool, run.watch() as view:
            call = pool.submit(view.until, lambda state: waiting.set())
            waiting.wait()
            client.close()
            assert call.exception().code == "unreachable"
        with pytest.raises(runwire.RunwireError, match="closed"):
            run.state()

    await blocking(use)


async def test_a_predicate_that_would_deadlock_is_refused(blocking):
    def use(client):
        run = client.create_run(agents=["echo"])
        with run.watch() as view, pytest.raises(runwire.RunwireError, match="predicate"):
            view.until(lambda state: run.state())

    await blocking(use)


async def test_ctrl_c_interrupts_a_call_and_leaves_the_client_usable(broker):
    process = await script(
        broker.url,
        """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with client.create_run("chat", agents=["nobody"]).watch() as view:
            try:
                view.until(lambda state: print("waiting", flush=True))
            except KeyboardInterrupt:
                print(client.list_runs()[0].id)
        """,
    )
    await process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert (await process.communicate())[0].split()[-1] == b"chat"
    assert process.returncode == 0


async def test_ctrl_c_cancels_a_call_that_a_busy_loop_has_not_taken_yet(broker):
    process = await script(
        broker.url,
        """
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        busy, interrupted = threading.Event(), threading.Event()
        run = client.create_run("chat", agents=["nobody"])

        def hold_the_loop(state):
            busy.set()
            return interrupted.wait()

        def interrupt_the_first_wait(frame, event, argument):
            if frame.f_code is threading.Condition.wait.__code__:
                signal.raise_signal(signal.SIGINT)

        with run.watch() as view, run.watch() as other:
            next(view)
            threading.Thread(target=other.until, args=[hold_the_loop]).start()
            busy.wait()
            sys.setprofile(interrupt_the_first_wait)  # which the exception unsets
            try:
                next(view)
            except KeyboardInterrupt:
                interrupted.set()
            run.delete()
            print(*(type(event).__name__ for event in view))
        """,
    )
    assert (await process.communicate())[0].split() == [b"RunDeleted"]


async def test_a_new_async_method_has_a_blocking_form(blocking, monkeypatch):
    async def open_chat(client):
        return await client.create_run("chat", agents=["echo"])

    async def shout(run, text):
        return await run.send(text.upper())

    monkeypatch.setattr(runwire.Client, "open_chat", open_chat, raising=False)
    monkeypatch.setattr(runwire.Run, "shout", shout, raising=False)
    assert await blocking(lambda client: client.open_chat().shout("hi").result()[0].text) == "HI"


async def test_a_client_crosses_a_fork_only_if_it_is_unused(broker):
    process = await script(
        broker.url,
        """
        for _ in range(2):
            if not os.fork():
                try:
                    print(client.agents(), flush=True)
                except runwire.RunwireError as error:
                    anew = runwire.connect_sync(sys.argv[1])
                    print(error.code, "forked" in str(error), anew.agents(), flush=True)
                client.close()
                os._exit(0)
            os.wait()
            client.agents()
        """,
    )
    assert (await process.communicate())[0].splitlines() == [b"[]", b"invalid True []"]


async def test_ids_can_be_read_after_the_client_is_closed(blocking):
    sent = await blocking(lambda client: client.create_run("chat", agents=["echo"]).send("Hello", id=5))
    assert (sent.run_id, sent.id, sent.generation) == ("chat", "5", 1)
