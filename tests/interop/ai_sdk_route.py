"""Starts ai_sdk_route.js, the stock routes of the AI SDK, and calls its controls."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx

PACKAGES = ["ai-5-old", "ai-5", "ai-6-old", "ai-6", "ai-7-old", "ai"]


class StockRoutes:
    def __init__(self, address):
        self.address = address

    def url(self, package="ai", route="chat"):
        return f"{self.address}/{package}/{route}"

    async def control(self, name, **fields):
        """Call `release`, `aborted`, `seen` or `check`."""
        async with httpx.AsyncClient(trust_env=False, verify=False, timeout=None) as web:
            response = await web.post(f"{self.address}/{name}", content=json.dumps(fields))
        return response.raise_for_status().json()


@contextmanager
def stock_routes():
    """It needs no event loop, so that tests can share one."""
    command = ["node", Path(__file__).with_suffix(".js")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:
        yield StockRoutes(node.stdout.readline().split()[1])
