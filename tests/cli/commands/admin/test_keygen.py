import asyncio
import os
import re
import stat
import sys
from contextlib import AsyncExitStack
from pathlib import Path

from runwire.config.addresses import DEFAULT_URL
from runwire.config.keys import Keys
from tests.support.processes import ROOT


async def test_the_commands_in_the_docs_let_in_the_client_that_they_make_and_no_other(tmp_path, start):
    commands = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/keys.md").read_text(), re.S)).splitlines()
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "RUNWIRE_HTTP": "127.0.0.1:0"}
    url = "tcp://127.0.0.1:0"
    async with AsyncExitStack() as stack:
        for command in commands:
            line = "exec " + command.replace(DEFAULT_URL, url)
            process = await asyncio.create_subprocess_shell(line, stdout=-1, cwd=tmp_path, env=env)
            if command.startswith("runwire serve"):
                stack.push_async_callback(process.wait)
                stack.callback(process.terminate)
                url, http = re.search(
                    r"url=(\S+).* http=(\S+)", (await process.stdout.readline()).decode()
                ).groups()
            else:
                await process.communicate()
                assert process.returncode == 0, command
        reader, writer = await asyncio.open_connection("127.0.0.1", int(http.rpartition(":")[2]))
        token = (await (await start("token", "ann", "--key", "server.key")).ends())[1].strip()
        writer.write(
            f"GET /v1/runs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\r\n".encode()
        )
        assert await reader.readline() == b"HTTP/1.1 200 OK\r\n"
        writer.close()
        await (await start("keygen", "other.key", "--server", "app.key")).ends()
        code, _, err = await (await start("ls", RUNWIRE_URL=f"{url}?key=other.key")).ends()
        assert code == 1 and f"runwire: The broker at {url} refused this key." in err


async def test_a_key_file_is_private_is_never_overwritten_and_its_secret_is_not_printed(tmp_path, start):
    code, out, err = await (await start("keygen", "server.key")).ends()
    keys = Keys.read(str(file := tmp_path / "server.key"))
    assert (code, out) == (0, 'key = "server.key"\n') and keys.secret.hex() not in err
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    code, out, err = await (await start("keygen", "server.key")).ends()
    assert (code, out) == (1, "") and "server.key: File exists" in err
    assert Keys.read(str(file)) == keys
