"""A stdio server of the handshake era, with the faults that its arguments name."""

import json
import os
import signal
import sys

faults = sys.argv[1:]
if "key" in faults:
    print("using", os.environ["NOTES_API_KEY"], file=sys.stderr)
if "banner" in faults:
    print("Starting \x1b[31mnow")
    print('{"level": "info", "error": "none"}')
if "daemon" in faults:
    for leaves in (False, True):
        if child := os.fork():
            os.waitpid(child, 0)
            continue
        if leaves:
            os.setsid()
        if not (daemon := os.fork()):
            signal.pause()
        with open("pids", "a") as pids:  # noqa: PTH123 (pathlib would double the time that this takes)
            print(daemon, file=pids)
        os._exit(0)

RESULTS = {
    "initialize": {
        "protocolVersion": "2025-03-26",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "plain", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "a", "description": "A tool.", "inputSchema": {"type": "object"}}]},
}
for line in sys.stdin:
    message = json.loads(line)
    if message["method"] == "tools/call":
        sys.exit("It broke in the call.")
    if "id" in message and "mute" not in faults:
        answer = {"jsonrpc": "2.0", "id": message["id"], "result": RESULTS[message["method"]]}
        print("Ready..." * ("glued" in faults) + json.dumps(answer), flush=True)
if "stubborn" in faults:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.pause()
