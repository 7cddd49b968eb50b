"""Usage: driver.py 1|2. Reads a line of {urls, seconds}, and answers with a line of what each URL gave."""

import asyncio
import json
import logging
import ssl
import sys
from contextlib import AsyncExitStack

import mcp
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

AT_ONCE = 6
STALLED_SECONDS = 0.5
FIRST = sys.argv[1] == "1"
httpx = __import__("httpx" if FIRST else "httpx2")
# Loading the trust roots for each client would take most of the test's time.
NO_ROOTS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def http_client(**_):
    return httpx.AsyncClient(verify=NO_ROOTS, timeout=None, trust_env=False)


async def connect(stack, url, older):
    if older:
        transport = sse_client(url, httpx_client_factory=http_client)
    else:
        transport = streamable_http_client(url, http_client=await stack.enter_async_context(http_client()))
    if FIRST:
        streams = await stack.enter_async_context(transport)
        session = await stack.enter_async_context(mcp.ClientSession(*streams[:2]))
        return session, (await session.initialize()).capabilities
    client = await stack.enter_async_context(mcp.Client(transport))
    return client, client.server_capabilities


async def listed(client, capabilities):
    names, cursors, cursor = set(), set(), None
    while capabilities.tools is not None and cursor not in cursors:
        cursors.add(cursor)
        page = await client.list_tools(cursor=cursor)
        names.update(tool.name for tool in page.tools)
        cursor = (page.nextCursor if FIRST else page.next_cursor) or None
    return {"tools": len(names)}


async def visit(url, seconds):
    result, errors, connected = None, [], None
    for older in (False, True):
        try:
            async with asyncio.timeout(seconds), AsyncExitStack() as stack:
                connected = await connect(stack, url, older)
                result = await listed(*connected)
        except TimeoutError:
            return result or {"error": "no answer"}
        except Exception as error:
            errors.append(repr(error))
        if connected:
            break
    return result or {"error": "; ".join(errors)}


async def visit_all(urls, seconds):
    visits = []

    async def lane():
        # A visit that hangs gives up its lane, so that the waits overlap.
        while len(visits) < len(urls):
            visits.append(asyncio.create_task(visit(urls[len(visits)], seconds)))
            await asyncio.wait(visits[-1:], timeout=STALLED_SECONDS)

    await asyncio.gather(*(lane() for _ in range(AT_ONCE)))
    return await asyncio.gather(*visits)


logging.disable()
for line in sys.stdin:
    print(json.dumps(asyncio.run(visit_all(**json.loads(line)))), flush=True)
