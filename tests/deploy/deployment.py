"""Runs the services of the compose files as local processes, so that tests need no Docker.

Each service gets the command, settings, user and certificates from its compose file, with local paths and
ports. The embedded ClickHouse cannot listen for HTTPS, so a proxy in front of it handles TLS.
"""

import asyncio
import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import httpx
import yaml

from muster.local.keeper import end_with_parent
from muster.local.shared_server import shared_server
from tests.ports import reserved_port
from tests.rig import until

CHECKOUT = Path(__file__).parents[2]
DEPLOY = CHECKOUT / "deploy"
PYTHON = sys.executable
CONTACT = "https://example.com/muster"

# What matters of the image's own file: a user with no password, who may do anything.
_STOCK_USERS = """<clickhouse><profiles><default/></profiles>
<users><default><password/><profile>default</profile></default></users></clickhouse>"""
# The embedded engine starts to listen as `default`. This is merged last, into what is left of that user.
_START_UP_USER = """<clickhouse><users><default><no_password/><profile>default</profile>
<grants><query>GRANT SYSTEM LISTEN ON *.*</query></grants></default></users></clickhouse>"""


def prepare(folder, host="localhost"):
    """Copy deploy/ into the folder, create new secrets in the copy, and return its path."""
    shutil.copytree(DEPLOY, folder / "deploy", ignore=shutil.ignore_patterns(".env", "secrets"))
    subprocess.run([folder / "deploy/make-secrets", host, CONTACT], check=True, capture_output=True)
    return folder / "deploy"


def variables(folder):
    path = folder / ".env"
    return dict(line.split("=", 1) for line in path.read_text().splitlines()) if path.exists() else {}


def services(folder, **more):
    """Return the services of the folder's compose file, with the variables from its `.env` filled in."""
    known = variables(folder) | more

    def fill(match):
        name, kind, default = match.groups()
        return known[name] if kind == "?" else known.get(name, default)

    listed = json.dumps(yaml.safe_load((folder / "compose.yaml").read_text())["services"])
    return json.loads(re.sub(r"\$\{(\w+):([-?])([^}]*)\}", fill, listed))


def install_as_the_image_does(kind, folder):
    """Install Muster with the Dockerfile's commands, and return the path of the `muster` program.

    The install sees only the files that `.dockerignore` lets into a build.
    """
    source, venv = folder / "source", folder / "venv"
    for name in re.findall(r"^!(.+)", (CHECKOUT / ".dockerignore").read_text(), re.MULTILINE):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        if (CHECKOUT / name).is_dir():
            uncompiled = shutil.ignore_patterns("__pycache__")
            shutil.copytree(CHECKOUT / name, source / name, symlinks=True, ignore=uncompiled)
        else:
            shutil.copy(CHECKOUT / name, source / name)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"UV_PYTHON": PYTHON, "KIND": kind, "PATH": path}
    for line in re.findall(r"^RUN (.*\buv .*)", (DEPLOY / "image/Dockerfile").read_text(), re.MULTILINE):
        command = line.replace("/opt/muster", str(venv))
        subprocess.run(["sh", "-c", command], cwd=source, env=environment, check=True)
    return venv / "bin/muster"


def get(port, path, **parameters):
    return httpx.get(f"http://127.0.0.1:{port}{path}", params=parameters, trust_env=False, timeout=60)


def answers(port, path):
    with suppress(httpx.TransportError):
        return get(port, path).is_success
    return False


@contextmanager
def tls_before(port, secrets):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(secrets / "server.pem", secrets / "server.key")
    stop, own_port = threading.Event(), reserved_port()

    async def pump(reader, writer):
        try:
            while data := await reader.read(1 << 16):
                writer.write(data)
        finally:
            writer.close()

    async def relay(reader, writer):
        with suppress(OSError, asyncio.CancelledError):
            try:
                back_reader, back_writer = await asyncio.open_connection("127.0.0.1", port)
                pumps = pump(reader, back_writer), pump(back_reader, writer)
                await asyncio.gather(*pumps, return_exceptions=True)
            finally:
                writer.transport.abort()

    async def serve():
        server = await asyncio.start_server(relay, "127.0.0.1", own_port, ssl=context)
        await asyncio.to_thread(stop.wait)
        server.close()

    thread = threading.Thread(target=asyncio.run, args=(serve(),))
    thread.start()
    try:
        yield own_port
    finally:
        stop.set()
        thread.join()


class Deployment(ExitStack):
    """A centre and its regions, run from the compose files.

    Each image's install is made as the Dockerfile makes it, unless `installed` is a `muster` to run instead.
    """

    def __init__(self, folder, installed=None):
        super().__init__()
        self.folder = folder
        self.deploy = prepare(folder)
        self.tokens = {}
        self.images = {
            kind: installed or install_as_the_image_does(kind, folder / "images" / kind)
            for kind in ("centre", "worker")
        }
        self.processes = {}
        self.ports = {name: reserved_port() for name in ("redis", "joining", "pages", "prometheus")}
        """The local port of each service. For a role, this is the port of its metrics."""

    @property
    def centre(self):
        return services(self.deploy / "centre")

    def start_stores(self):
        secrets = self.deploy / "centre/secrets"
        access = self.enter_context(
            shared_server(self.folder / "store", partial(configure_clickhouse, self.folder))
        )
        self.ports["clickhouse"] = self.enter_context(tls_before(access.port, secrets))
        command = [self.here(word) for word in self.centre["redis"]["command"]]
        self._spawn("redis", [*command, "--bind", "127.0.0.1"], {})
        until(lambda: "Ready to accept" in (self.folder / "redis.out").read_text())

    def here(self, text):
        """Replace the containers' paths and addresses in the text with those on this machine."""
        text = text.replace("/etc/muster", str(self.deploy / "centre/secrets"))
        text = text.replace("/srv/files", str(self.deploy / "centre/files"))
        text = text.replace("/srv/export", str(self.folder / "export"))
        text = re.sub(r"@\w+:8443/", f"@localhost:{self.ports['clickhouse']}/", text)
        text = re.sub(r"@\w+:6380/", f"@localhost:{self.ports['redis']}/", text)
        text = text.replace("0.0.0.0:8760", f"127.0.0.1:{self.ports['joining']}")
        return {"6380": str(self.ports["redis"]), "0.0.0.0": "127.0.0.1"}.get(text, text)

    def service(self, name):
        """Return the centre's service of this name, or else the worker of the region of this name."""
        return (
            self.centre.get(name) or services(self.deploy / "region", MUSTER_JOIN=self.tokens[name])["worker"]
        )

    def add_region(self, name):
        done = self.run("regions", "add", name)
        assert done.returncode == 0, done.stderr
        self.tokens[name] = done.stdout.strip()

    def await_ready(self, *roles):
        for role in roles:
            until(lambda role=role: self.processes[role].poll() is not None or self.is_ready(role), 180, 0.3)
            assert self.processes[role].poll() is None, self.log(role)

    def is_ready(self, role):
        return answers(self.ports[role], "/readyz")

    def environment(self, name, **settings):
        given = {key: self.here(value) for key, value in self.service(name)["environment"].items()}
        settings = {"home": self.folder / name} | settings
        return given | {f"MUSTER_{key.upper()}": str(value) for key, value in settings.items()}

    def start(self, name, **settings):
        service, port = self.service(name), self.ports.setdefault(name, reserved_port())
        environment = self.environment(name, metrics_port=port, **settings)
        self._spawn(name, [self.images[service["build"]["args"]["KIND"]], *service["command"]], environment)

    def stop(self, name):
        self.processes[name].terminate()
        return self.processes[name].wait(90)

    def run(self, *arguments, stdin="", image="centre", **settings):
        """Run a `muster` command as `docker compose run dispatcher` would."""
        return subprocess.run(
            [self.images[image], *arguments],
            env=os.environ | self.environment("dispatcher", **settings),
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            text=True,
        )

    def back_up_and_restore(self):
        """Runs the lines of the manual that speak to ClickHouse, and returns its answers."""
        lines = re.findall(
            r"^(?:password=|sql).*", (CHECKOUT / "docs/reference/deploy.md").read_text(), re.MULTILINE
        )
        script = "\n".join(lines).replace("8443", str(self.ports["clickhouse"]))
        done = subprocess.run(
            ["sh", "-ec", script],
            cwd=self.deploy / "centre",
            env=os.environ | {"no_proxy": "localhost"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start_prometheus(self):
        path = self.deploy / "centre/prometheus/prometheus.yml"
        config = (
            path.read_text().replace("15s", "2s").replace("alertmanager:9093", f"127.0.0.1:{reserved_port()}")
        )
        path.write_text(re.sub(r"(\w+):9100", lambda match: f"127.0.0.1:{self.ports[match[1]]}", config))
        flags = [
            f"--config.file={path}",
            f"--web.listen-address=127.0.0.1:{self.ports['prometheus']}",
            f"--storage.tsdb.path={self.folder / 'prometheus'}",
        ]
        self._spawn("prometheus", ["prometheus", *flags], {})

    def promql(self, query):
        reply = get(self.ports["prometheus"], "/api/v1/query", query=query)
        assert reply.is_success, reply.text
        return reply.json()["data"]["result"]

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def _spawn(self, name, command, environment):
        with (self.folder / f"{name}.log").open("a") as log, (self.folder / f"{name}.out").open("a") as out:
            process = self.processes[name] = subprocess.Popen(
                command,
                env=os.environ | environment,
                cwd=self.folder,
                stdout=out,
                stderr=log,
                start_new_session=True,
                preexec_fn=end_with_parent,
            )
        self.callback(_kill, process)


def configure_clickhouse(root, access):
    source, folder = root / "deploy/centre/clickhouse", root / "store"
    (folder / "users.xml").write_text(_STOCK_USERS)
    (folder / "users.d").mkdir(exist_ok=True)
    shutil.copy(source / "users.xml", folder / "users.d/muster.xml")
    (folder / "users.d/start-up.xml").write_text(_START_UP_USER)
    (folder / "clickhouse-local.xml").write_text(
        f"<clickhouse><listen_host>127.0.0.1</listen_host><http_port>{access.port}</http_port>"
        f"<tcp_port>{access.native_port}</tcp_port><users_config>users.xml</users_config>"
        + "".join(
            ElementTree.tostring(part, "unicode").replace("/backups/", f"{root}/backups/")
            for part in ElementTree.parse(source / "server.xml").getroot()
            if not part.get("remove") and part.tag not in ("https_port", "openSSL")
        )
        + "</clickhouse>"
    )
    environment = services(root / "deploy/centre")["clickhouse"]["environment"]
    hashes = [f"{name}={value}" for name, value in environment.items()]
    return ["env", *hashes, sys.executable, "-P", "-m", "muster.local.clickhouse_server"]


def _kill(process):
    if process.poll() is None:
        os.killpg(process.pid, 9)
    process.wait()
