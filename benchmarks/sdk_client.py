"""Makes checks with the official Python SDK's client, and prints the CPU seconds that they took.

    sdk_client.py URL ROOT_FILE CHECKS

The script runs in its own environment. Each check uses a fresh connection, but the client gets every other
advantage: a shared TLS context, no attempt at the newest protocol, no pauses, and no charge for start-up.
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
