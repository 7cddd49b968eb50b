"""Runs nginx as an MCP server of the newest protocol, which is cheap enough to be probed at full speed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchmarks.chains import issue_chain
from benchmarks.stage import Stage, require
from muster.lab.servers import MODERN, message_for
from muster.local.shared_server import free_port
from tests.rig import until

_NGINX = Path(__file__).parents[1] / ".tools/nginx/usr/sbin/nginx"
_REQUEST_IDS = {"tools/list": 1, "server/discover": 2}
"""The replies are files, so each has the id with which a check sends that request."""
_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 4096; }}
http {{
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    log_format connections "$connection_requests $ssl_session_reused";
    access_log requests.log connections;
    ssl_protocols TLSv1.3;
    root replies;
    default_type application/json;
    {servers}
}}
"""
# nginx refuses a POST to a file with 405, so the error page is that same file.
_SERVER = """
    server {{
        listen 127.0.0.1:{port} ssl backlog=4096;
        ssl_certificate {name}.pem;
        ssl_certificate_key {name}.pem;
        error_page 405 =200 $uri;
        try_files /$http_mcp_method =400;
    }}
"""


class Nginx:
    """Serves each certificate chain on a port of its own, and adds the chains' roots to the stage's."""

    def __init__(self, stage: Stage, chains: Sequence[str]) -> None:
        require(_NGINX.exists(), "nginx is missing. `make bench-check` fetches it.")
        home = stage.home / "nginx"
        for method, number in _REQUEST_IDS.items():
            params = {"_meta": {"io.modelcontextprotocol/protocolVersion": MODERN}}
            (reply := home / "replies" / method).parent.mkdir(parents=True)
            reply.write_bytes(message_for("modern", {"id": number, "method": method, "params": params})[1])
        roots = Path(stage.settings.ca_file)
        for name in chains:
            leaf, middle, root = issue_chain(name, ["localhost"])
            (home / f"{name}.pem").write_bytes(leaf.key_pem + leaf.pem + middle.pem)
            roots.write_bytes(roots.read_bytes() + root.pem)
        ports = {name: free_port() for name in chains}
        servers = "".join(_SERVER.format(name=name, port=port) for name, port in ports.items())
        (home / "nginx.conf").write_text(_CONFIG.format(servers=servers))
        stage.start_program([_NGINX, "-p", home, "-c", "nginx.conf"], ports[chains[-1]])
        self.urls = {name: f"https://localhost:{port}/modern/mcp" for name, port in ports.items()}
        self._log = home / "requests.log"

    @contextmanager
    def expecting(self, checks: int, by: str) -> Iterator[None]:
        """Require that the block makes this many requests, each after a full TLS handshake of its own."""
        self._log.write_text("")
        yield
        until(lambda: self._log.read_text().count("\n") >= checks)
        fresh = self._log.read_text().count("1 .\n")
        require(fresh >= checks, f"{by} made only {fresh} full TLS handshakes for {checks} checks")
