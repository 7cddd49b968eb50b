import pytest

from muster.lab.listener import Lab


@pytest.fixture
def lab():
    with Lab().listening() as lab:
        yield lab


@pytest.fixture
def servers(tmp_path, lab):
    """`servers.txt` with three that pass and one that fails."""
    kinds = ("modern", "session", "login", "gone")
    (tmp_path / "servers.txt").write_text("".join(f"http://127.0.0.1:{lab.port}/{kind}\n" for kind in kinds))
    return "servers.txt"


@pytest.fixture
def on_loopback():
    return {"allow_networks": "127.0.0.0/8", "host_rate": 50, "check_timeout": 4, "round_seconds": 4}
