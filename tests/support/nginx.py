"""Real nginx on loopback, with a folder of its own, for tests marked `needs("nginx")`."""

import asyncio
import signal
from contextlib import asynccontextmanager

from runwire_cli.harness.processes import running, send_signal
from tests.support.needs import ROOT, find

MAIN = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr notice;
events {}
http {
    access_log off;
    client_body_temp_path body;
    fastcgi_temp_path fastcgi;
    proxy_temp_path proxy;
    scgi_temp_path scgi;
    uwsgi_temp_path uwsgi;
    include site.conf;
}
"""

EXAMPLE = (ROOT / "config/nginx.conf").read_text()
BARE = "server { listen 80; location / { proxy_pass http://127.0.0.1:7480; } }"


@asynccontextmanager
async def nginx(folder, site, port, gateway_url):
    """Serve the configuration `site` at `port`, with its gateway at `gateway_url`."""
    for usual, actual in {
        "listen 80;": f"listen 127.0.0.1:{port};",
        "127.0.0.1:7480": gateway_url.removeprefix("http://"),
    }.items():
        assert usual in site
        site = site.replace(usual, actual)
    folder.mkdir(exist_ok=True)
    (folder / "site.conf").write_text(site)
    (folder / "nginx.conf").write_text(MAIN)
    command = find("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"
    async with running(*command, stderr=asyncio.subprocess.PIPE) as process:
        first_line = await process.stderr.readline()  # its first notice comes once it listens
        assert b"[notice]" in first_line, first_line.decode()
        try:
            yield
        finally:
            send_signal(process, signal.SIGKILL)
            print((await process.stderr.read()).decode())  # pytest shows it if the test has failed
