import pytest

from muster_core.errors import BadInput
from muster_core.runtime.configuration import load
from muster_core.runtime.settings import Settings, as_environment


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_flags_win_over_variables_and_those_over_the_file(tmp_path):
    (tmp_path / "muster.toml").write_bytes(
        b"\xef\xbb\xbfround_seconds = 10\r\nhost_rate = 2\r\ncheck_timeout = 3\r\n"
        b'allow_networks = ["10.0.0.0/8", "::1"]'
    )
    settings = load({"host_rate": "4"}, {"MUSTER_HOST_RATE": "5", "MUSTER_CHECK_TIMEOUT": "6"})
    assert (settings.round_seconds, settings.host_rate, settings.check_timeout) == (10, 4, 6)
    assert list(map(str, settings.allowed_networks)) == ["10.0.0.0/8", "::1/128"]


def test_the_file_is_also_found_in_the_home(tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "muster.toml").write_text("round_seconds = 10")
    assert load({}, {"MUSTER_HOME": "home"}).round_seconds == 10


def test_another_process_gets_the_same_settings(tmp_path):
    settings = Settings(home=tmp_path, host_rate=1e-05, allow_networks="127.0.0.0/8")
    assert load({}, as_environment(settings)) == settings


@pytest.mark.parametrize(
    "name, value",
    [
        ("MUSTER_ROUND_SECONDS", "30m"),
        ("MUSTER_ROUND_SECONDS", "0"),
        ("MUSTER_HOST_RATE", "-1"),
        ("MUSTER_HOST_RATE", "nan"),
        ("MUSTER_CHECK_TIMEOUT", "inf"),
        ("MUSTER_ALLOW_NETWORKS", "localhost"),
        ("MUSTER_DNS_SERVERS", "127.0.0.1:dns"),
        ("MUSTER_CA_FILE", "missing.pem"),
        ("MUSTER_CONTACT", "https://example.com\r\nX: y"),
        ("MUSTER_CLICKHOUSE_URL", "clickhouse://u:hunter2@127.0.0.1:9000"),
        ("MUSTER_REDIS_URL", "redis://:hunter2/x@127.0.0.1"),
        ("MUSTER_ROUND_SECOND", "5"),
    ],
)
def test_a_bad_variable_is_named_and_a_password_is_not(name, value):
    with pytest.raises(BadInput, match=name) as error:
        load({}, {name: value})
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    "text, cause",
    [("round_secs = 5", "round_secs"), ("host_rate = ", "line 1|end of document"), ("home = 3", "home in")],
)
def test_a_bad_file_is_explained(tmp_path, text, cause):
    (tmp_path / "muster.toml").write_text(text)
    with pytest.raises(BadInput, match=cause):
        load({}, {})
