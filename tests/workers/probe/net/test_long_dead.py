"""A server that has failed for a day is asked in every era, on as few connections as is safe."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.workers.probe.probing import probe, probe_server
from tests.workers.probe.servers import handshake, modern
from tests.workers.probe.wire import reply


@pytest.mark.parametrize(("status", "connections"), [(404, 1), (410, 1), (503, 1), (400, 3), (405, 3)])
def test_it_gets_the_same_requests_and_the_same_record(status, connections):
    def visit(**job):
        result, server = probe_server(lambda _: reply(b"Nothing here", status, {}), era="unknown", **job)
        return (result.check.reason, result.check.detail, server.methods), server.connections

    usual, each_apart = visit()
    assert each_apart == len(usual[2]) > 1
    assert visit(long_dead=True) == (usual, connections)
    assert visit(long_dead=True, deep=True) == (usual, each_apart)


def test_it_is_up_as_soon_as_it_answers_in_another_era():
    def answer(request):
        return modern()(request) if request.modern else reply(b"Nothing here", 404, {})

    assert probe_server(answer, era="handshake", long_dead=True)[0].check.outcome == "up"


@pytest.mark.parametrize("garbled", [403, 414, 500, 505])
def test_it_is_up_whichever_other_refusal_a_garbled_request_gets(garbled):
    last = threading.local()  # each connection has a thread

    def answer(request):
        if getattr(last, "refused", False):
            return reply(b"What?", garbled, {})
        last.refused = request.modern
        return reply(b"Nothing here", 404, {}) if request.modern else alive(request)

    alive = handshake()
    assert probe_server(answer, era="unknown", long_dead=True)[0].check.outcome == "up"


@pytest.mark.parametrize(("status", "headers"), [(429, {}), (400, {"Mcp-Session-Id": "s"})])
def test_a_throttle_or_a_session_is_never_thrown_away(status, headers):
    def answer(request):
        return reply(b"No", *(status, headers) if request.method == "initialize" else (404, {}))

    methods = [probe_server(answer, era="unknown", long_dead=dead)[1].methods for dead in (False, True)]
    assert methods[0] == methods[1]


def test_a_request_that_an_unread_body_has_garbled_is_sent_again():
    class NeverReads(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            self.wfile.write(reply(b"Nothing here", 404, {}))

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), NeverReads) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        check = probe(f"http://127.0.0.1:{server.server_port}/mcp", long_dead=True).check
        server.shutdown()
    assert (check.reason, check.statuses) == ("wrong_path", [404, 404, 404])
