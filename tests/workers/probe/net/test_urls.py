import httpx
from hypothesis import example, given
from hypothesis import strategies as st

from workers.probe.net.urls import parse_url

URLS = st.tuples(
    st.sampled_from(["http://", "https://"]),
    st.sampled_from(["a.test", "localhost", "a.test.", "xn--bcher-kva.test", "x-1.a.test"]),
    st.sampled_from(["", ":80", ":443", ":8443", ":65535"]),
    st.lists(st.sampled_from(["/", "/mcp", "/.", "/..", "/a.b", "/~_-", "/%7e", "/é", "/a b"])).map("".join),
).map("".join)


@given(URLS)
@example("https://a.test:443/mcp/")
@example("http://a.test:443/a/../mcp")
def test_a_url_is_read_as_httpx_reads_it(text):
    ours, theirs = parse_url(text), httpx.URL(text)
    assert (str(ours), ours.port, ours.raw_host, ours.raw_path) == (
        str(theirs),
        theirs.port,
        theirs.raw_host,
        theirs.raw_path,
    )
