"""Usage: caller.py 1|2 URL CALLS. Prints what the official Python client gets for each [tool, arguments]."""

import asyncio
import json
import sys
from contextlib import AsyncExitStack

import mcp
from mcp.client.streamable_http import streamable_http_client


async def main(major, url, calls):
    httpx = __import__("httpx" if major == "1" else "httpx2")
    async with AsyncExitStack() as stack:
        http = await stack.enter_async_context(httpx.AsyncClient(trust_env=False))
        transport = streamable_http_client(url, http_client=http)
        if major == "1":
            streams = await stack.enter_async_context(transport)
            client = await stack.enter_async_context(mcp.ClientSession(*streams[:2]))
            version = (await client.initialize()).protocolVersion
        else:
            client = await stack.enter_async_context(mcp.Client(transport))
            version = client.protocol_version
        tools = [tool.name for tool in (await client.list_tools()).tools]
        results = [(await client.call_tool(*call)).model_dump(by_alias=True) for call in json.loads(calls)]
    print(json.dumps({"version": version, "tools": tools, "results": results}))


asyncio.run(main(*sys.argv[1:]))
