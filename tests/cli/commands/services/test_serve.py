import re
import signal

import pytest

import runwire


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
async def test_serve_takes_settings_from_all_three_places_and_ends_cleanly(start, tmp_path, number):
    (tmp_path / "f.toml").write_text("data = 'from-file'")
    serve = await start(
        "serve",
        "--config",
        "f.toml",
        "--listen",
        "tcp://127.0.0.1:0",
        "--http",
        "127.0.0.1:0",
        RUNWIRE_MAX_TABS="1",
    )
    await serve.prints("\n")
    async with runwire.connect(
        re.fullmatch(r"ready url=(\S+) events=tcp://\S+ http=\S+\n", serve.out)[1]
    ) as client:
        await client.workspace("w").open_tab()
        with pytest.raises(runwire.RunwireError, match="max_tabs"):
            await client.workspace("w").open_tab()
    serve.process.send_signal(number)
    code, _, err = await serve.ends()
    assert (code, "broker_started" in err, "Traceback" in err) == (0, True, False)
    assert (tmp_path / "from-file").is_dir()
