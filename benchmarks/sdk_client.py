"""The official Python SDK's client, run in an environment of its own: sdk_client.py URL ROOT_FILE CHECKS

It prints the CPU seconds that the checks took. It gets every advantage that keeps connections fresh: a
shared TLS context, no attempt at the modern era, no pauses, and its start-up for free.
"""

import asyncio
import ssl
import sys
import time

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

_AT_ONCE = 50


async def main(url: str, root: str, checks: int) -> None:
    context = ssl.create_default_context(cafile=root)
    room = asyncio.Semaphore(_AT_ONCE)

    async def check() -> None:
        async with (
            room,
            httpx2.AsyncClient(verify=context, trust_env=False, timeout=20) as http,
            Client(streamable_http_client(url, http_client=http), mode="legacy") as client,
        ):
            assert len((await client.list_tools()).tools) == 9

    await check()
    started = time.process_time()
    await asyncio.gather(*(check() for _ in range(checks)))
    print(time.process_time() - started)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3])))
