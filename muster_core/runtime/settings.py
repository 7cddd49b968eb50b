"""Every setting, with its meaning and its valid range. Flags win over variables, and those over the file."""

import base64
import difflib
import ipaddress
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
import platformdirs
from msgspec import Meta

from muster_core.errors import BadInput

Network = ipaddress.IPv4Network | ipaddress.IPv6Network
FILE_NAME = "muster.toml"
LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    home: Annotated[Path, Meta(description="The folder for the embedded store, the spool and exports.")] = (
        platformdirs.user_data_path("muster")
    )
    clickhouse_url: Annotated[
        str, Meta(description="A ClickHouse server, as http(s)://user:password@host:port/database.")
    ] = ""
    clickhouse_read_url: Annotated[
        str, Meta(description="The same server as a read-only user, in the same form.")
    ] = ""
    clickhouse_request_url: Annotated[
        str, Meta(description="The same server as a user that can only file the requests of visitors.")
    ] = ""
    redis_url: Annotated[str, Meta(description="A Redis server, as redis(s)://:password@host:port/0.")] = ""
    round_seconds: Annotated[
        int, Meta(ge=2, le=86_400, description="The length of a round in whole seconds, 2 to 86400.")
    ] = 1800
    check_timeout: Annotated[
        float, Meta(gt=0, le=300, description="Seconds for a whole check, above 0 and up to 300.")
    ] = 20
    host_rate: Annotated[
        float,
        Meta(gt=0, le=1e6, description="Checks started per second on one host by the whole fleet, above 0."),
    ] = 1
    allow_networks: Annotated[
        str, Meta(description="Comma-separated CIDRs that may be probed although they are not public.")
    ] = ""
    dns_servers: Annotated[
        str, Meta(description="Comma-separated resolvers, as IP or IP:port, in place of the system's.")
    ] = ""
    control_url: Annotated[
        str,
        Meta(description="A URL of yours that always answers. It shows that a server's silence is its own."),
    ] = ""
    ca_file: Annotated[str, Meta(description="A PEM file of extra trust roots for probing.")] = ""
    contact: Annotated[str, Meta(description="The operator's URL, sent in the User-Agent.")] = ""
    concurrency: Annotated[
        int, Meta(ge=1, le=256, description="Processes in a worker or a scan, 1 to 256.")
    ] = 4
    spool_megabytes: Annotated[
        int, Meta(ge=1, description="The most disk, in MB, that rows waiting for ClickHouse may take.")
    ] = 1024
    retention_days: Annotated[
        int, Meta(ge=1, le=36_500, description="Days for which raw checks are kept, 1 to 36500.")
    ] = 400
    export_dir: Annotated[
        str, Meta(description="The folder for the daily export; by default `export` in the home.")
    ] = ""
    export_licence: Annotated[
        str, Meta(description="The licence of the exported data: an SPDX id such as CC-BY-4.0, or a URL.")
    ] = ""
    export_s3_url: Annotated[
        str, Meta(description="S3-compatible storage for a copy of the export, as https://host/bucket/path.")
    ] = ""
    export_s3_key_id: Annotated[str, Meta(description="The id of the access key for that storage.")] = ""
    export_s3_secret: Annotated[str, Meta(description="The secret of that access key.")] = ""
    export_s3_region: Annotated[
        str, Meta(pattern=r"^[A-Za-z0-9_-]+$", description="The region of that storage, such as eu-west-1.")
    ] = "us-east-1"
    watch: Annotated[
        str, Meta(description="Comma-separated listing names, endpoint URLs or sources to watch; * is all.")
    ] = ""
    watch_limit: Annotated[
        int, Meta(ge=1, description="The most series that watched servers may add to the metrics, 1 or more.")
    ] = 10_000
    webhook_url: Annotated[
        str, Meta(description="Where events are posted, as an http(s) URL. A Slack hook will do.")
    ] = ""
    webhook_listings: Annotated[
        str,
        Meta(description="The listings to post events for, in the form of MUSTER_WATCH; by default those."),
    ] = ""
    webhook_secret: Annotated[
        str,
        Meta(description="Signs webhooks: whsec_ and 24 to 64 random bytes in base64. Commas part several."),
    ] = ""
    metrics_host: Annotated[str, Meta(description="The address on which a role serves /metrics.")] = (
        "127.0.0.1"
    )
    metrics_port: Annotated[
        int, Meta(ge=0, le=65_535, description="The port for a role's /metrics; 0 picks a free one.")
    ] = 0
    site_host: Annotated[str, Meta(description="The address on which the status site listens.")] = "127.0.0.1"
    site_port: Annotated[
        int, Meta(ge=0, le=65_535, description="The port of the status site; 0 picks a free one.")
    ] = 8750
    site_url: Annotated[
        str,
        Meta(description="The address at which the public reaches the status site, as http(s)://host/path."),
    ] = ""
    site_title: Annotated[
        str, Meta(max_length=100, description="The status site's name, of up to 100 characters.")
    ] = "Muster"
    site_contact: Annotated[
        str, Meta(description="How owners of servers reach the operator: an email address or a URL.")
    ] = ""
    site_rechecks: Annotated[
        Literal["auto", "on", "off"],
        Meta(description="Whether visitors may ask for checks: on, off, or auto for on unless published."),
    ] = "auto"
    site_proxies: Annotated[
        int, Meta(ge=0, le=8, description="How many proxies before the site add to X-Forwarded-For, 0 to 8.")
    ] = 0
    submissions: Annotated[
        Literal["review", "accept", "off"],
        Meta(description="What becomes of a URL that a visitor submits: review, accept or off."),
    ] = "review"

    @property
    def site_is_published(self) -> bool:
        return bool(self.site_url) or self.site_host not in LOOPBACK

    @property
    def takes_requests(self) -> bool:
        if self.site_rechecks == "auto":
            return not self.site_is_published
        return self.site_rechecks == "on"

    @property
    def allowed_networks(self) -> list[Network]:
        return _networks(self.allow_networks)

    @property
    def export_folder(self) -> Path:
        return Path(self.export_dir).expanduser().absolute() if self.export_dir else self.home / "export"

    @property
    def resolvers(self) -> list[str]:
        return _split(self.dns_servers)

    @property
    def webhook_keys(self) -> list[bytes]:
        return _signing_keys(self.webhook_secret)


FIELDS = {field.name: field for field in msgspec.structs.fields(Settings)}


def variable(name: str) -> str:
    return f"MUSTER_{name.upper()}"


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def describe(name: str) -> str:
    return str(FIELDS[name].type.__metadata__[0].description)


def as_environment(settings: Settings) -> dict[str, str]:
    """The variables that give another process these very settings."""
    return {variable(name): str(getattr(settings, name)) for name in FIELDS}


def load(flags: Mapping[str, str], environ: Mapping[str, str] = os.environ) -> Settings:
    """Read and validate the settings. The file is in the working folder, or else in the home."""
    _refuse_misspelt(environ)
    given = {
        name: _valid(name, environ[variable(name)], variable(name))
        for name in FIELDS
        if environ.get(variable(name)) and name not in flags
    }
    given |= {name: _valid(name, value, flag(name)) for name, value in flags.items()}
    for path in (Path(FILE_NAME), Settings(**given).home / FILE_NAME):
        if path.is_file():
            return Settings(**_from_file(path) | given)
    return Settings(**given)


def _from_file(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BadInput(f"Cannot read {path} as TOML in UTF-8: {error}.") from None
    if unknown := values.keys() - FIELDS.keys():
        raise BadInput(f"{path} has no setting {min(unknown)!r}. The settings are: {', '.join(FIELDS)}.")
    return {
        name: _valid(
            name, ",".join(map(str, value)) if isinstance(value, list) else value, f"{name} in {path}"
        )
        for name, value in values.items()
    }


def _refuse_misspelt(environ: Mapping[str, str]) -> None:
    # Only near misses: Kubernetes sets MUSTER_* variables of its own for services of that name.
    for given in environ:
        name = given.removeprefix("MUSTER_").lower()
        if given.startswith("MUSTER_") and name not in FIELDS:
            for close in difflib.get_close_matches(name, FIELDS, n=1, cutoff=0.87):
                raise BadInput(f"{given} is not a setting. Did you mean {variable(close)}?")


def _valid(name: str, value: object, origin: str) -> Any:
    try:
        converted = msgspec.convert(
            value,
            FIELDS[name].type,
            strict=False,
            dec_hook=lambda _, text: Path(text).expanduser().absolute(),
        )
        if converted and name in _VALIDATORS:
            _VALIDATORS[name](converted)
    except (ValueError, OSError, msgspec.ValidationError) as error:
        shown = "" if name.endswith(("_url", "_secret")) else f" ({value!r})"
        cause = f": {error}" if name in _VALIDATORS else ""
        raise BadInput(f"{origin} is not valid{shown}{cause}. Expected: {describe(name)}") from None
    return converted


def _split(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _networks(text: str) -> list[Network]:
    return [ipaddress.ip_network(part, strict=False) for part in _split(text)]


def _signing_keys(text: str) -> list[bytes]:
    keys = []
    for secret in _split(text):
        encoded = re.fullmatch(r"(?:whsec_)?([A-Za-z0-9+/]{32,86})=*", secret)
        if not encoded or len(encoded[1]) % 4 == 1:
            raise ValueError('make one with `echo "whsec_$(openssl rand -base64 32)"`')
        keys.append(base64.b64decode(encoded[1] + "=="))
    return keys


def _check_resolvers(text: str) -> None:
    for server in _split(text):
        address = urlsplit(f"//{server}")
        if server.count(":") > 1 and not server.startswith("["):
            ipaddress.ip_address(server)
        else:
            ipaddress.ip_address(address.hostname or "")
            _ = address.port


def _check_url(url: str, *schemes: str) -> None:
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        # The library's own message may quote part of a password.
        raise ValueError("its host or port cannot be read; percent-encode / ? # in a password") from None
    if parts.scheme not in schemes or not parts.hostname:
        raise ValueError(f"it must start with {schemes[0]}:// or {schemes[1]}:// and name a host")


def _check_header(text: str) -> None:
    if not (text.isascii() and text.isprintable()):
        raise ValueError("a header can carry only printable ASCII")


def _check_licence(licence: str) -> None:
    if not re.fullmatch(r"[\w.-]+|https?://\S+", licence, re.ASCII):
        raise ValueError("it is neither an id nor a URL")


def _check_bucket(url: str) -> None:
    _check_url(url, "https", "http")
    parts = urlsplit(url)
    if parts.username is not None or parts.query or parts.fragment:
        raise ValueError("the key, its secret and the region have settings of their own")
    if not re.fullmatch(r"(/(?!\.\.?(/|$))[\w.=-]+)+/?", parts.path, re.ASCII):
        raise ValueError("its path must start with the bucket, and have only letters, digits and . _ = - /")


def _check_roots(path: str) -> None:
    if b"-----BEGIN CERTIFICATE-----" not in Path(path).read_bytes():
        raise ValueError("it holds no PEM certificate")


def _check_home(home: Path) -> None:
    if home.exists() and not home.is_dir():
        raise ValueError("it is not a folder")


_VALIDATORS: dict[str, Any] = {
    "home": _check_home,
    "clickhouse_url": lambda url: _check_url(url, "http", "https"),
    "clickhouse_read_url": lambda url: _check_url(url, "http", "https"),
    "clickhouse_request_url": lambda url: _check_url(url, "http", "https"),
    "redis_url": lambda url: _check_url(url, "redis", "rediss"),
    "site_url": lambda url: _check_url(url, "http", "https"),
    "allow_networks": _networks,
    "dns_servers": _check_resolvers,
    "control_url": lambda url: _check_url(url, "http", "https"),
    "ca_file": _check_roots,
    "contact": _check_header,
    "export_licence": _check_licence,
    "export_s3_url": _check_bucket,
    "export_s3_key_id": _check_header,
    "webhook_url": lambda url: _check_url(url, "http", "https"),
    "webhook_secret": _signing_keys,
}
