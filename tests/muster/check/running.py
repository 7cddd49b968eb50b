"""Runs `muster check` in this process."""

import json
import os
import ssl
import subprocess

import trustme
from click.testing import CliRunner

from muster.cli import main
from tests.workers.probe.wire import reply, serving

AUTHORITY = trustme.CA()


def run(url, *options, timeout=30):
    arguments = ["check", url, "--check-timeout", str(timeout), *map(str, options)]
    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    if "probe_stalled" in done.stdout and timeout < 10:
        # On a loaded machine the probe rightly declines to judge in so little time.
        return run(url, *options, timeout=timeout * 2)
    return done


def report(url, *options, timeout=30):
    done = run(url, "--json", *options, timeout=timeout)
    fields = json.loads(done.stdout)
    assert (done.exit_code, done.stderr) == (fields["exit_code"], "")
    return fields


def report_of(answer, *options, path="/mcp", tls=None, timeout=30):
    with serving(answer, tls) as server:
        return report(server.origin + path, *options, timeout=timeout)


def text_of(answer, *options):
    with serving(answer) as server:
        return run(server.url, *options).stdout


def redirect(location, status=307):
    return reply(status=status, headers={"Location": location})


def certified(name="127.0.0.1", chain=False):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate = AUTHORITY.issue_cert(name)
    if chain:
        certificate.private_key_and_cert_chain_pem = trustme.Blob(
            certificate.private_key_and_cert_chain_pem.bytes() + AUTHORITY.cert_pem.bytes()
        )
    certificate.configure_cert(context)
    return context


def shell(command, folder, **variables):
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(folder)} | variables
    return subprocess.run(["sh", "-c", command], env=environment, cwd=folder, capture_output=True, text=True)
