import httpx
import pytest


@pytest.fixture
async def web():
    async with httpx.AsyncClient(timeout=None, verify=False, trust_env=False) as web:
        yield web
