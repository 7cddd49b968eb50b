"""Runs the engine in the chdb-core package as a server, with the configuration in the current folder.

`clickhouse.py` writes that configuration, and starts this module as a process. No other module imports chdb.
This one imports nothing of Muster's, since the server would keep it in memory for as long as it runs.
"""

import importlib
import sys
from pathlib import Path

_START_UP = (
    "SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP;"
    " SELECT sleepEachRow(1) FROM numbers(1e12) SETTINGS max_block_size=1 FORMAT Null"
)

if __name__ == "__main__":
    # chdb would load pyarrow, which takes 25 MB and is needed only to hand results to Python.
    sys.modules["pyarrow"] = None  # type: ignore[assignment]
    _chdb = importlib.import_module("chdb._chdb")
    # This is the only call in chdb that can open a port. Its format becomes the server's default format,
    # which clients expect to be TabSeparated.
    _chdb.query(_START_UP, "TabSeparated", path=str(Path("data").absolute()))
