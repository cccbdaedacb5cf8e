"""Relays tool calls from stdin, one JSON list a line, through the official MCP client."""

import asyncio
import json
import os
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


async def main():
    server = StdioServerParameters(command=sys.argv[1], args=sys.argv[2:], env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        print(json.dumps([tool.name for tool in (await session.list_tools()).tools]), flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            try:
                result = (await session.call_tool(*json.loads(line))).model_dump(by_alias=True)
                answer = [bool(result["isError"]), result["content"][0]["text"]]
            except Exception as error:
                answer = [True, str(error)]
            print(json.dumps(answer), flush=True)


asyncio.run(main())
