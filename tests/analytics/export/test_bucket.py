"""Publishing to MinIO, a real S3 server, on loopback."""

import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import msgspec
import pytest
from obstore.store import S3Store

from analytics.build.analyze import analyze
from analytics.export.bucket import Bucket
from analytics.export.daily import DailyExport
from muster_core.errors import BadInput, MusterError
from muster_core.runtime.configuration import load
from muster_core.runtime.settings import Settings
from tests.analytics.export.exported import NOW, SHY, opt_out
from tests.analytics.history import at, check, listing, write
from tests.databases import scratch_store
from tests.ports import reserved_port
from tests.rig import until

KEY, SECRET = "muster", "a/secret+with=signs"
TOOLS = Path(__file__).parents[3] / ".tools/s3/bin"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    program = shutil.which("minio") or shutil.which("minio", path=TOOLS)
    assert program, "Run `make test-programs`."
    home, address = tmp_path_factory.mktemp("minio"), f"127.0.0.1:{reserved_port()}"
    (home / "data" / "public").mkdir(parents=True)
    variables = {"HOME": str(home), "PATH": os.environ["PATH"], "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    variables |= {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}

    def ready():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{address}/minio/health/cluster", trust_env=False).is_success

    with subprocess.Popen(
        [program, "server", "--quiet", "--address", address, home / "data"], env=variables
    ) as s3:
        try:
            until(ready)
            yield f"http://{address}"
        finally:
            s3.kill()


@pytest.fixture(scope="module")
def source(clickhouse):
    with scratch_store(f"{clickhouse.write}_bucket") as store:
        store.insert("listing_spans", [listing("shy", SHY)])
        write(store, [check(SHY, at())])
        analyze(store, NOW)
        yield store


@pytest.fixture(scope="module")
def folders(source, server, tmp_path_factory):
    """The role's folder before and after an opt-out, and what the role had put in the bucket by then."""
    home, copies = tmp_path_factory.mktemp("home"), []
    role = DailyExport(source, settings(server, "role", home=home))
    for name in ("before", "after"):
        assert role.catch_up(NOW)
        copies.append((shutil.copytree(home / "export", home / name), in_bucket(server, "role")))
        opt_out(source, SHY)
    return copies


def settings(server, path, **more):
    given = {"export_s3_url": f"{server}/public/{path}", "export_s3_key_id": KEY, "export_s3_secret": SECRET}
    return Settings(**given | more)


def client(server, path):
    return S3Store(
        "public",
        prefix=path,
        aws_endpoint_url_s3=server,
        access_key_id=KEY,
        secret_access_key=SECRET,
        client_options={"allow_http": True},
    )


def in_bucket(server, path):
    s3 = client(server, path)
    return {one["path"]: bytes(s3.get(one["path"]).bytes()) for one in s3.list().collect()}


def in_folder(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def copy(server, path, folder, **more):
    return Bucket(settings(server, path, **more)).copy(folder, NOW.date())


def test_the_role_keeps_the_bucket_like_its_folder_through_an_opt_out(server, folders):
    assert [in_folder(folder) == sent for folder, sent in folders] == [True, True]
    assert [b"shy" in b"".join(sent.values()) for _, sent in folders] == [True, False]
    s3 = client(server, "role")
    assert s3.get("latest.json").attributes == {
        "Content-Type": "application/json",
        "Cache-Control": "no-cache",
    }
    assert "max-age=86400" in s3.get("days/2026-03-01/r2/uptime.csv").attributes["Cache-Control"]


def test_wherever_a_run_stops_the_index_leads_to_whole_days(server, folders, monkeypatch):
    (before, _), (after, _) = folders
    s3, send = client(server, "cut"), Bucket._send
    s3.put("notes.txt", b"the operator's own")
    copy(server, "cut", before)
    for last in ("checks.parquet", "datapackage.json", "index.json", "latest.json"):

        def cut(self, folder, key, caching, last=last):
            send(self, folder, key, caching)
            if key.endswith(last):
                raise OSError("cut off")

        with monkeypatch.context() as patch, pytest.raises(MusterError, match="cut off"):
            patch.setattr(Bucket, "_send", cut)
            copy(server, "cut", after)
        found = in_bucket(server, "cut")
        for entry in (*json.loads(found["index.json"])["days"], json.loads(found["latest.json"])):
            whole = in_folder(before) | in_folder(after)
            assert {
                key: whole[key] for key in whole if key.startswith(entry["path"])
            }.items() <= found.items()
    assert copy(server, "cut", after) == 0
    s3.delete("days/2026-03-01/r2/bands.csv")
    assert copy(server, "cut", after) == 1
    assert in_bucket(server, "cut") == in_folder(after) | {"notes.txt": b"the operator's own"}


def test_what_the_folder_never_had_is_not_replaced(server, folders, tmp_path):
    (before, _), (after, sent) = folders
    with pytest.raises(BadInput, match=r"revision 2 of 2026-03-01, which .* never had"):
        copy(server, "role", before)
    package = shutil.copytree(after, tmp_path / "other") / "days/2026-03-01/r2/datapackage.json"
    package.write_text(package.read_text().replace('"origin": "', '"origin": "0'))
    with pytest.raises(BadInput, match="another store"):
        copy(server, "role", tmp_path / "other")
    assert in_bucket(server, "role") == sent
    client(server, "site").put("index.json", b"[]")
    with pytest.raises(BadInput, match="not Muster's"):
        copy(server, "site", after)


def test_a_refusal_names_its_cause_and_no_secret(server, folders):
    for wrong, cause in (
        ({"export_s3_secret": "hunter2hunter2"}, "SignatureDoesNotMatch"),
        ({"export_s3_url": f"{server}/absent"}, "NoSuchBucket"),
    ):
        with pytest.raises(MusterError, match=f"Cannot publish to {server}.*{cause}") as raised:
            copy(server, "refused", folders[0][0], **wrong)
        assert "hunter2" not in str(raised.value)
    with pytest.raises(BadInput, match="needs MUSTER_EXPORT_S3_KEY_ID"):
        Bucket(msgspec.structs.replace(settings(server, "refused"), export_s3_secret=""))


@pytest.mark.parametrize(
    "url", ["s3://public/x", "https://s3.test", "https://k:hunter2@s3.test/b", "https://s3.test/b/.."]
)
def test_an_address_without_a_bucket_or_with_a_key_is_refused(url):
    with pytest.raises(BadInput, match="MUSTER_EXPORT_S3_URL is not valid") as raised:
        load({}, {"MUSTER_EXPORT_S3_URL": url})
    assert "hunter2" not in str(raised.value)
