import re
import subprocess
import sys
import zipfile

import httpx

from tests.support.processes import ROOT, Process

WEB = ROOT / "clients/runwire_web"


async def test_a_built_wheel_holds_the_console_and_the_client_and_serves_them(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
        names = wheel.namelist()
    assert [name for name in names if "node_modules" in name] == []
    for folder in ("client", "console"):
        for file in (WEB / folder).rglob("*.*"):
            assert file.relative_to(WEB.parent).as_posix() in names

    # The mark tells the wheel's files from those of the checkout, which is installed too.
    served = {"/": "console/index.html", "/client/index.js": "client/index.js"}
    for name in served.values():
        with open(site / "runwire_web" / name, "a") as file:
            file.write("from the wheel")
    flags = f"--data={tmp_path / 'data'}", "--listen=tcp://127.0.0.1:0", "--http=127.0.0.1:0"
    async with Process("-m", "runwire_cli", "serve", *flags, env={"PYTHONPATH": str(site)}) as broker:
        url = re.search(r"http://[\d.:]+", await broker.logged("ready"))[0]
        async with httpx.AsyncClient(base_url=url, trust_env=False) as http:
            for path in served:
                assert (await http.get(path)).text.endswith("from the wheel")


def test_make_run_installs_no_extra():
    planned = subprocess.check_output(["make", "--dry-run", "--always-make", "run"], cwd=ROOT, text=True)
    assert re.findall(r"--editable (.*)", planned) == ["'.'"]
