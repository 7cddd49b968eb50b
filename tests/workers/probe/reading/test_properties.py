import itertools
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from muster_core.catalog.masking import Redactor
from muster_core.records.reasons import REASONS
from tests.workers.probe.probing import check_of
from tests.workers.probe.servers import handshake, modern
from tests.workers.probe.wire import CLOSE, EVENTS, JSON, event, reply
from workers.probe.judging import faults
from workers.probe.reading.json_text import decode
from workers.probe.reading.messages import read_error, read_result
from workers.probe.reading.sse import EventParser, parse_event
from workers.probe.steps.failure import Failure
from workers.probe.steps.step import Step

WORDS = """
    jsonrpc id result error code message data supported method tools name inputSchema type nextCursor
    resultType ttlMs cacheScope protocolVersion supportedVersions capabilities extensions serverInfo
    version _meta 2026-07-28
"""
words = st.sampled_from(WORDS.split())
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | words
    | st.text(st.characters(), max_size=5)
    | st.sampled_from([1, 2, -32022, -32601]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=6),
    max_leaves=15,
)
scraps = st.lists(
    st.sampled_from(
        [b"data:", b"event: endpoint", b"id:", b"retry:", b"\r", b"\n", b"\n\n", b"{", b"[", b'"']
    )
    | st.binary(max_size=6)
).map(b"".join)
bodies = scraps | (
    values
    | st.fixed_dictionaries(
        {"jsonrpc": st.just("2.0"), "id": st.integers(1, 3)}, optional={"result": values, "error": values}
    )
).map(lambda value: json.dumps(value).encode())


def events_of(stream, cuts):
    splitter = EventParser()
    edges = [0, *sorted(cut % (len(stream) + 1) for cut in cuts), len(stream)]
    blocks = [block for start, end in itertools.pairwise(edges) for block in splitter.feed(stream[start:end])]
    return [parse_event(block.read()) for block in blocks]


@given(
    st.lists(
        st.lists(st.text(st.characters(exclude_characters="\r\n", codec="utf-8")), min_size=1, max_size=3),
        max_size=4,
    ),
    st.sampled_from(["\n", "\r", "\r\n"]),
    st.lists(st.integers(0, 999)),
)
def test_any_split_of_a_valid_stream_gives_its_events(events, newline, cuts):
    stream = "".join(": note\n" + "".join(f"data: {line}\n" for line in lines) + "\n" for lines in events)
    stream = stream.replace("\n", newline).encode()
    for split in (cuts, range(len(stream))):
        assert [parsed.data.decode() for parsed in events_of(stream, split)] == [
            "\n".join(lines) for lines in events
        ]


@given(scraps, st.lists(st.integers(0, 999)))
def test_any_bytes_parse_the_same_however_they_are_split(stream, cuts):
    assert events_of(stream, cuts) == events_of(stream, [])


@settings(max_examples=200)
@given(bodies, st.integers(200, 999), st.text(max_size=40))
def test_no_reply_makes_the_classifier_raise(body, status, header):
    step = Step(
        "tools/list", status=status, excerpt=body, headers={"retry-after": header, "content-type": header}
    )
    redactor = Redactor("http://a.test/?token=version")
    try:
        message = decode(body, step.findings)
        step.result = read_result(message, step.name, redactor, False, None, False)
        step.error = read_error(message, redactor) if isinstance(message, dict) else None
    except Failure as failure:
        step.failure = failure
    assert faults.fault(step).reason in REASONS
    assert 0 <= faults.retry_after(step, 0) <= 86_400
    assert faults.most_telling([Step("initialize"), step]) is step


@settings(max_examples=100)
@given(
    st.sampled_from(["opening", "discover", "initialize", "initialized", "tools"]),
    st.sampled_from([modern, handshake]),
    bodies,
    st.sampled_from([200, 200, 200, 400, 404, None]),
    st.sampled_from(
        [{}, {}, {"Content-Encoding": "br"}, {"Content-Encoding": "zstd"}, {"Content-Encoding": "deflate"}]
    ),
    st.booleans(),
)
def test_no_bytes_at_any_step_make_the_probe_fail(step, server, body, status, headers, as_event):
    labelled = (event(body), status, EVENTS | headers) if as_event else (body, status, JSON | headers)
    check = check_of(server(**{step: [reply(*labelled) if status else body, CLOSE]}))
    assert check.outcome != "unmeasured"
