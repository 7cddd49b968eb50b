from muster.local.fleet import SHORT_LIST
from tests.muster.commands.test_up import started
from tests.rig import until


def test_a_short_list_gets_one_process_and_the_rest_once_it_has_grown(muster, tmp_path, lab, on_loopback):
    urls = [f"http://127.0.0.1:{lab.port}/modern/{number}\n" for number in range(SHORT_LIST + 1)]
    (tmp_path / "first.txt").write_text(urls[0])
    (tmp_path / "more.txt").write_text("".join(urls[1:]))
    first, second = (tmp_path / "home" / "logs" / f"{name}-local.log" for name in ("worker", "second-worker"))
    settings = on_loopback | {"round_seconds": 600}

    with started(tmp_path, settings, "up", "first.txt", "--concurrency", "5") as up:
        assert any(line.startswith("Round 1") for line in up.stderr)
        assert "with 1 process." in first.read_text() and not second.exists()
        added = muster("targets", "add", "more.txt", "--every", "5m", **settings)
        assert added.returncode == 0, added.stderr
        until(lambda: second.exists() and "with 4 processes" in second.read_text())
