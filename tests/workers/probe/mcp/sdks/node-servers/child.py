"""A stdio server of revision 2024-11-05, for a gateway to start: child.py LOG

It notes its process id in the log, and lives until its input ends.
"""

import json
import os
import sys
from pathlib import Path

RESULTS = {
    "initialize": {
        "protocolVersion": "2024-11-05",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "child", "version": "1"},
    },
    "tools/list": {
        "tools": [{"name": "greet", "description": "Say hello.", "inputSchema": {"type": "object"}}]
    },
}

with Path(sys.argv[1]).open("a") as log:
    log.write(f"{os.getpid()}\n")
for message in map(json.loads, sys.stdin):
    if "id" in message:
        result = RESULTS.get(message["method"])
        body = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
        sys.stdout.write(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | body) + "\n")
        sys.stdout.flush()
