import io
import json
import sys
from contextlib import suppress

import pytest

from muster.local.log_files import LOG_BYTES, OLDER_LOGS, logged_lines
from muster.local.shared_server import shared_server
from tests.rig import until

TOO_MUCH = (OLDER_LOGS + 2) * LOG_BYTES


def sizes(folder, name):
    return [path.stat().st_size for path in folder.glob(f"{name}*")]


def test_a_log_rotates_and_its_follower_misses_no_line(tmp_path):
    lines = [
        json.dumps({"time": number, "message": "é%s" * 25_000}, ensure_ascii=False).encode() + b"\xff\n"
        for number in range(TOO_MUCH // 100_000)
    ]
    assert list(logged_lines(io.BytesIO(b"".join(lines)), tmp_path / "a.log")) == lines
    kept = b"".join((tmp_path / f"a.log{end}").read_bytes() for end in (".3", ".2", ".1", ""))
    assert b"".join(lines).endswith(kept) and len(kept) > 2 * LOG_BYTES
    assert len(sizes(tmp_path, "a.log")) == 4 and max(sizes(tmp_path, "a.log")) <= LOG_BYTES


def test_lines_are_still_followed_when_the_log_cannot_be_written(tmp_path, capsys):
    assert list(logged_lines(io.BytesIO(b"a\nb\n"), tmp_path / "gone" / "a.log")) == [b"a\n", b"b\n"]
    assert capsys.readouterr().err == ""


@pytest.mark.service
def test_a_servers_output_rotates_while_it_runs_even_without_line_ends(tmp_path):
    program = (
        "import signal, socket, sys; listener = socket.create_server(('127.0.0.1', int(sys.argv[1])))\n"
        f"sys.stderr.write('x' * {TOO_MUCH}); sys.stderr.flush(); print('done', flush=True); signal.pause()"
    )

    def is_done():
        with suppress(FileNotFoundError):
            return (tmp_path / "server.log").read_bytes().endswith(b"done\n")

    with shared_server(tmp_path, lambda access: [sys.executable, "-c", program, str(access.port)]):
        until(is_done)
        assert len(sizes(tmp_path, "server.log")) == 4 and max(sizes(tmp_path, "server.log")) <= LOG_BYTES
