"""`muster up --listen` refuses an address that it cannot use, before it starts anything."""

import socket

import pytest


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("127.0.0.1:{taken}", "Address already in use. Give --listen"),
        ("0.0.0.0", "add --centre-address"),
        ("127.0.0.1:99999", "--listen is not valid"),
        ("https://127.0.0.1", "--listen is not valid"),
    ],
)
def test_an_address_that_cannot_be_used_is_refused_at_once(muster, tmp_path, address, cause):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = muster("up", "--listen", address.format(taken=taken.getsockname()[1]))
    assert done.returncode == 2
    assert cause in done.stderr and len(done.stderr.splitlines()) == 1
    assert not (tmp_path / "home/redis").exists() and not (tmp_path / "home/store").exists()


def test_a_centre_without_regions_is_told_to_listen(muster):
    done = muster("up", "--regions", "")
    assert done.returncode == 2 and "Add --listen" in done.stderr
