import json
from datetime import UTC, datetime

import pytest

from dispatcher.catalog.endpoints import scheduled_endpoints
from dispatcher.catalog.sources import sync
from dispatcher.catalog.sources.source import Entry, Source
from tests.dispatcher.catalog.loopback_registry import row

A, B = "https://a.test/mcp", "https://b.test/mcp"
PLACEHOLDERS = [
    *("https://b.test/" + path for path in ["<your-key>/mcp", "%3Ckey%3E/mcp", "[key]/mcp", ":team/mcp"]),
    *("https://b.test/" + path for path in ["your-api-key/mcp", "…/mcp", ".../mcp", "TENANT_ID", "xxxx"]),
    *(f"{B}?key={value}" for value in ["YOUR_API_KEY", "$TOKEN", "${X}", "$(key)", "$env:KEY", "%TOKEN%"]),
    *(f"{B}?key={value}" for value in ["{{ key }}", "%7Bkey%7D", "<your key>", "sk-xxxx", "sk-...", "***"]),
    *(f"{B}?key={value}" for value in ["API_KEY", "yourApiKey", "REPLACE_ME", "paste_token_here"]),
    *(f"https://{host}/mcp" for host in ["<team>.b.test", "your-domain.test", "YOUR-TEAM.b.test", "$HOST"]),
    "https://me:PASSWORD@b.test/mcp",
    "https://b.test/key-here",
]


def as_list_and_table(url):
    cell = url.replace('"', '""')
    return [f"{A}\n{url}\n", f'url,tier\n"{cell}"\n{A}\n']


@pytest.mark.parametrize(
    "form",
    [
        *['"{}"', "'{}'", "“{}”", "\u2018{}\u2019", "„{}“", "« {} »", "`{}`", "<{}>", "({})", "**`{}`**"],
        *["[Bee, fast]({})", '[Bee](<{}> "title")', "[{0}]({0})", "[`{0}`]({0})"],
    ],
)
def test_wrapping_is_taken_off(read, form):
    for content in as_list_and_table(form.format(B)):
        source = read(content)
        assert (sorted(source.urls), source.problems) == ([A, B], [])


@pytest.mark.parametrize(
    ("url", "sign", "escape"),
    [
        (f"{B}.", ".", "%2E"),
        ("https://b.test.", ".", "%2E"),
        (f"{B}?token=hunter2!", "!", "%21"),
        (f"{B}?a=b?", "?", "%3F"),
        (f"{B}:", ":", "%3A"),
        (f"{B}”", "”", "%E2%80%9D"),
        (f"{B}。", "。", "%E3%80%82"),
        (f'{B}"', '"', "%22"),
        (f"{B}'", "'", "%27"),
        (f"{B}`/x", "`", "%60"),
        (f"{B})", ")", "%29"),
        (f"{B}]", "]", "%5D"),
        (f"{B}>", ">", "%3E"),
    ],
)
def test_a_stray_sign_is_a_bad_row_with_its_cure(read, url, sign, escape):
    for content in as_list_and_table(url):
        source = read(content)
        [problem] = source.problems
        assert list(source.urls) == [A]
        assert problem.startswith("line 2: the URL ")
        assert problem.endswith(f"a stray {sign!r}: remove it, or write {escape} if it belongs")
        assert "hunter2" not in problem


@pytest.mark.parametrize("url", PLACEHOLDERS)
def test_a_placeholder_is_a_bad_row_in_a_file_and_a_template_in_a_registry(read, url):
    for content in as_list_and_table(url):
        source = read(content)
        [problem] = source.problems
        assert list(source.urls) == [A]
        assert problem.startswith("line 2: the URL holds a placeholder: put the real value")
    source = read(json.dumps({"servers": [row("one", url, f"{B}.")]}))
    assert (list(source.urls), source.templates, source.problems) == ([f"{B}."], 1, [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"See {B}", "text or punctuation around the URL"),
        (f"“{B}”.", "text or punctuation around the URL"),
        (f"{B} (new)", "holds a space"),
        (f"[{B}](https://docs.b.test/)", "shows one URL and leads to another"),
        (f"[one]({B}) [two]({A})", "text or punctuation around the URL"),
        (f"{B} {A}", "several URLs"),
    ],
)
def test_what_could_mean_two_things_is_a_bad_row(read, text, cause):
    for content in as_list_and_table(text):
        source = read(content)
        assert list(source.urls) == [A]
        assert cause in source.problems[0]


@pytest.mark.parametrize(
    "url",
    [
        *["https://[::1]:8000/mcp", "https://b.test./mcp", "https://your-money.test/your-day/mcp"],
        *["https://b.test/a_(b)", "https://b.test/o'neil/v1.2/@me/tools:list", "https://b.test/oauth/token"],
        *["https://me:pa$SW0RD@b.test/", "https://:token@b.test/", "https://b.test/caf%C3%A9%E2%82%AC"],
        *[f"{B}?{query}" for query in ["ids[]=1&filter[name]=x&n=[1,2]", "$filter=a&q='x'", "API_KEY=YWI="]],
        *[f"{B}?{query}" for query in ['config={"a":["b"]}', "config=%7B%7D", f"to={A}", "key=a-xxx-b_"]],
        *[f"{B}%2E", f"{B}%E2%80%9D", f"{B}/%3C%6Bey%3E", f"{B}?key=%59OUR_API_KEY", f"{B}/%2E%2E%2E"],
    ],
)
def test_an_odd_but_real_url_is_kept_and_each_cure_works(read, url):
    for content in as_list_and_table(url):
        source = read(content)
        assert (set(source.urls), source.problems) == ({A, url}, [])


def test_an_endpoint_that_the_catalog_has_under_a_refused_url_is_spared(store, add, tmp_path):
    now, urls = datetime(2026, 5, 1, tzinfo=UTC), [A, f"{B}.", f"{B}/<key>"]
    earlier = Source(str(tmp_path / "servers.csv"), "file", entries=[Entry(url) for url in urls])
    sync.add(store, sync.compare(store, earlier), now)
    assert add(f"{A}\n{B}.\n`{B}/<key>`\n", now).source.problem_count == 2
    assert [endpoint.url for endpoint in scheduled_endpoints(store)] == urls
