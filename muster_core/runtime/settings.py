"""Declares every setting, with its type, default and description. `configuration.py` reads their values.

Each description is shown by `--help`, in the error for an invalid value and in docs/reference/settings.md.
Run `make docs` after changing one.
"""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
import platformdirs
from msgspec import Meta

from muster_core.errors import BadInput
from muster_core.runtime.setting_values import (
    Network,
    host_and_port,
    parse_networks,
    signing_keys,
    split_list,
)

LOOPBACK = ("127.0.0.1", "localhost", "::1")
REPEATABLE = ("notify",)
"""The flags of these settings may be given several times. Each value then becomes one line of the setting."""


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    home: Annotated[
        Path,
        Meta(
            description="Muster keeps its embedded store, its spool and its exports in this folder. Two "
            "homes can run side by side."
        ),
    ] = platformdirs.user_data_path("muster")
    clickhouse_url: Annotated[
        str,
        Meta(
            description="Muster stores its data in this ClickHouse server, given as "
            "http(s)://user:password@host:port/database. Without this setting, Muster runs "
            "an embedded store in the home."
        ),
    ] = ""
    clickhouse_read_url: Annotated[
        str,
        Meta(
            description="Commands that only read connect to ClickHouse at this URL, and `muster "
            "connection` prints it. Give it a read-only user, in the form of "
            "MUSTER_CLICKHOUSE_URL, which is used if this is not set."
        ),
    ] = ""
    clickhouse_request_url: Annotated[
        str,
        Meta(
            description="The site saves its visitors' requests for checks through this ClickHouse URL, "
            "whose user should be allowed to do nothing else. The embedded store has such a "
            "user already."
        ),
    ] = ""
    redis_url: Annotated[
        str,
        Meta(
            description="The dispatcher and the workers talk through this Redis server, given as "
            "redis(s)://user:password@host:port/0. The user may be empty. Without this "
            "setting, Muster starts a Redis in the home."
        ),
    ] = ""
    listen: Annotated[
        str,
        Meta(
            description="The centre listens for regions at this address of its machine, given as HOST or "
            "HOST:PORT. The port is 8760 unless you give one. Regions must use TLS and show a join token."
        ),
    ] = ""
    centre_address: Annotated[
        str,
        Meta(
            description="Regions reach the centre at this HOST or HOST:PORT. Set it if that is not the "
            "address on which the centre listens, for example behind a router or when listening on 0.0.0.0."
        ),
    ] = ""
    join: Annotated[
        str,
        Meta(description="A worker joins the fleet with this token, or with the token in this file."),
    ] = ""
    round_seconds: Annotated[
        int,
        Meta(
            ge=2,
            le=86_400,
            description="A round, which is one pass over the servers that are due, lasts this many "
            "seconds. Give a whole number from 2 to 86400.",
        ),
    ] = 1800
    check_timeout: Annotated[
        float,
        Meta(
            gt=0,
            le=300,
            description="A whole check may take this many seconds. Give a number above 0 and up to 300.",
        ),
    ] = 20
    host_rate: Annotated[
        float,
        Meta(
            gt=0,
            le=1e6,
            description="The whole fleet starts at most this many checks a second on one host. Give a "
            "number above 0.",
        ),
    ] = 1
    allow_networks: Annotated[
        str,
        Meta(
            description="Muster may check servers in these networks although their addresses are not "
            "public. Give CIDR ranges such as 10.0.0.0/8, separated by commas."
        ),
    ] = ""
    dns_servers: Annotated[
        str,
        Meta(
            description="Checks use these DNS resolvers instead of the system's. Give each as IP or "
            "IP:port, separated by commas."
        ),
    ] = ""
    control_url: Annotated[
        str,
        Meta(
            description="Muster requests this URL to test its own network. Choose a URL of yours that "
            "always answers and is reached over the same network as your servers. While it "
            "answers normally, failures count against the servers, however many fail at "
            "once."
        ),
    ] = ""
    ca_file: Annotated[
        str,
        Meta(
            description="Checks trust the certificate authorities in this PEM file, as well as the "
            "public authorities."
        ),
    ] = ""
    contact: Annotated[
        str,
        Meta(
            description="Each check sends this URL in its User-Agent, so that a server's owner can "
            "reach you. Set it before you check other people's servers."
        ),
    ] = ""
    concurrency: Annotated[
        int,
        Meta(
            ge=1,
            le=256,
            description="A worker runs this many processes, and a scan uses at most this many cores. "
            "Give a number from 1 to 256. Each process takes on up to 400 checks a second.",
        ),
    ] = 4
    spool_megabytes: Annotated[
        int,
        Meta(
            ge=1,
            description="While ClickHouse cannot be reached, a worker or a dispatcher keeps its rows on "
            "disk, in a spool of at most this many megabytes.",
        ),
    ] = 1024
    retention_days: Annotated[
        int,
        Meta(
            ge=1,
            le=36_500,
            description="Muster keeps raw checks for this many days, from 1 to 36500. The daily figures "
            "are kept for ever.",
        ),
    ] = 400
    export_dir: Annotated[
        str,
        Meta(
            description="Muster writes the daily export to this folder. Without this setting, it uses "
            "the folder `export` in the home."
        ),
    ] = ""
    export_licence: Annotated[
        str,
        Meta(description="The export states this licence. Give an SPDX id such as CC-BY-4.0, or a URL."),
    ] = ""
    export_s3_url: Annotated[
        str,
        Meta(
            description="Muster copies the export to this S3-compatible storage, given as https://host/bucket/path."
        ),
    ] = ""
    export_s3_key_id: Annotated[
        str, Meta(description="Muster signs in to the S3 storage with the access key that has this id.")
    ] = ""
    export_s3_secret: Annotated[
        str, Meta(description="This is the secret of the S3 access key. It is never logged.")
    ] = ""
    export_s3_region: Annotated[
        str,
        Meta(pattern=r"^[A-Za-z0-9_-]+$", description="The S3 storage is in this region, such as eu-west-1."),
    ] = "us-east-1"
    watch: Annotated[
        str,
        Meta(
            description="These servers get metrics and alerts of their own. Give their names in the "
            "catalog, their URLs or the sources that list them, separated by commas, or * "
            "for all servers."
        ),
    ] = ""
    watch_limit: Annotated[
        int,
        Meta(
            ge=1,
            description="Watched servers may add at most this many series to the metrics. Give a number "
            "of 1 or more.",
        ),
    ] = 10_000
    notify: Annotated[
        str,
        Meta(
            description="Muster sends its messages, such as outages, to this Apprise URL, for example "
            "slack://TOKEN. For several URLs, repeat the flag or separate them with spaces. The URLs are "
            "treated as secrets, and are never logged."
        ),
    ] = ""
    notify_routes: Annotated[
        str,
        Meta(
            description="Messages about the servers with a certain label also go to these Apprise URLs. In "
            'muster.toml, write search = "URL" under [notify_routes.team] for the label team=search. In a '
            'variable, write {"team": {"search": "URL"}}.'
        ),
    ] = ""
    heartbeat_url: Annotated[
        str,
        Meta(
            description="Muster requests this http(s) URL once a minute while it is checking servers and "
            "can send messages, so that an outside service can tell you when Muster stops."
        ),
    ] = ""
    webhook_url: Annotated[
        str,
        Meta(
            description="Muster posts events, such as outages, to this http(s) URL. A Slack webhook "
            "works. The URL is treated as a secret, and is never logged."
        ),
    ] = ""
    webhook_listings: Annotated[
        str,
        Meta(
            description="The webhook is told only about these servers, given in the same form as "
            "MUSTER_WATCH. Without this setting, it is told about the servers in MUSTER_WATCH and those "
            "that have an interval of their own."
        ),
    ] = ""
    webhook_secret: Annotated[
        str,
        Meta(
            description="Muster signs each webhook with this secret, which is whsec_ followed by 24 to "
            "64 random bytes in base64. Separate several secrets with commas."
        ),
    ] = ""
    metrics_host: Annotated[
        str, Meta(description="Each role serves its metrics and health checks on this address.")
    ] = "127.0.0.1"
    metrics_port: Annotated[
        int,
        Meta(
            ge=0,
            le=65_535,
            description="Each role serves its metrics on this port, and 0 picks a free port. `muster "
            "up` gives this port to its first role and the following ports to the others.",
        ),
    ] = 0
    site_host: Annotated[
        str,
        Meta(
            description="`muster serve` listens on this address. Under `muster up`, the site always "
            "listens on loopback."
        ),
    ] = "127.0.0.1"
    site_port: Annotated[
        int,
        Meta(
            ge=0,
            le=65_535,
            description="The site listens on this port, and 0 picks a free port. `muster up` also picks "
            "a free port if this one is taken.",
        ),
    ] = 8750
    site_url: Annotated[
        str,
        Meta(
            description="The public reaches the site at this address, given as http(s)://host/path. "
            "Feeds and badge links use it, so set it behind a proxy. Without this setting, "
            "they use the address in the request."
        ),
    ] = ""
    site_title: Annotated[
        str,
        Meta(max_length=100, description="The site shows this name, which may have up to 100 characters."),
    ] = "Muster"
    site_contact: Annotated[
        str,
        Meta(
            description="The site tells owners of servers to reach you at this email address or URL. "
            "Without this setting, it shows MUSTER_CONTACT, unless that points to the site "
            "itself."
        ),
    ] = ""
    site_rechecks: Annotated[
        Literal["auto", "on", "off"],
        Meta(
            description="This decides whether the site's visitors may ask for checks. Give on, off or "
            "auto. With auto, they may ask unless the site is published."
        ),
    ] = "auto"
    site_proxies: Annotated[
        int,
        Meta(
            ge=0,
            le=8,
            description="This many proxies, from 0 to 8, stand in front of the site and add to "
            "X-Forwarded-For. The site reads that header to tell its visitors apart.",
        ),
    ] = 0
    submissions: Annotated[
        Literal["review", "accept", "off"],
        Meta(
            description="This decides what happens to a URL that a visitor submits. Give review to "
            "approve each URL yourself, accept to list it at once, or off to take no "
            "submissions."
        ),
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
    def listen_address(self) -> tuple[str, int]:
        return host_and_port(self.listen)

    @property
    def gateway_address(self) -> tuple[str, int]:
        """The host and port at which remote workers reach this installation, for their join tokens.

        Raises `BadInput` if the settings give no usable address.
        """
        if not self.listen:
            raise BadInput("Give the address on which to listen for regions, as in --listen 10.0.0.1:8760.")
        host, port = host_and_port(self.centre_address or self.listen, self.listen_address[1])
        if host in ("0.0.0.0", "::"):
            raise BadInput(
                f"Regions cannot reach the centre at {host}. Give --listen one address or name of this "
                "machine, or add --centre-address with the name at which regions reach it."
            )
        return host, port

    @property
    def allowed_networks(self) -> list[Network]:
        return parse_networks(self.allow_networks)

    @property
    def export_folder(self) -> Path:
        return Path(self.export_dir).expanduser().absolute() if self.export_dir else self.home / "export"

    @property
    def resolvers(self) -> list[str]:
        return split_list(self.dns_servers)

    @property
    def webhook_keys(self) -> list[bytes]:
        return signing_keys(self.webhook_secret)


FIELDS = {field.name: field for field in msgspec.structs.fields(Settings)}


def variable(name: str) -> str:
    return f"MUSTER_{name.upper()}"


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def describe(name: str) -> str:
    return str(FIELDS[name].type.__metadata__[0].description)


def as_environment(settings: Settings) -> dict[str, str]:
    """Return the environment variables that give another process the same settings."""
    return {variable(name): str(getattr(settings, name)) for name in FIELDS}
