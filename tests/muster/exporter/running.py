"""Runs `muster exporter` as a process, and scrapes it."""

import re
import subprocess
import sys
from contextlib import contextmanager

import httpx
from prometheus_client.parser import text_string_to_metric_families

from muster.local.keeper import end_with_parent


def samples(text):
    """Return each value of a page of metrics under its name, with the value of its label after a colon."""
    found = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {":".join([sample.name, *sample.labels.values()]): sample.value for sample in found}


@contextmanager
def exporter(*arguments, muster=(sys.executable, "-m", "muster"), exit_code=0, **options):
    """Yield an HTTP client of a new exporter, whose `process` is that exporter."""
    command = [*muster, "exporter", "--host-rate", "1000", *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, preexec_fn=end_with_parent, **options
    ) as process:
        try:
            address = re.search(r"http://\S+", process.stdout.readline())[0]
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                client.process = process
                yield client
        finally:
            process.terminate()
    assert process.returncode == exit_code


def scrape(client, target, **headers):
    reply = client.get("/probe", params={"module": "http_2xx", "target": target}, headers=headers)
    assert reply.status_code == 200, reply.text
    return samples(reply.text)
