from analytics.build.analyze import analyze
from analytics.build.retention import expire_raw_checks
from analytics.export import publishing
from analytics.export.daily import export_now
from analytics.privacy.reading import read_rule
from analytics.privacy.withholding import withheld_words
from tests.analytics.export.exported import (
    NEIGHBOURS,
    NOW,
    SHY,
    SHY_NEIGHBOUR,
    all_text,
    day_folder,
    export,
    fill,
    opt_out,
    query,
    rebuilt,
    totals,
)
from tests.analytics.history import at, backdate, check, listing, url, write


def test_a_later_opt_out_or_login_reaches_every_day_and_totals_reproduce(store, tmp_path):
    fill(store)
    export(store, tmp_path)
    assert "shy-corp" in all_text(tmp_path)

    opt_out(store, SHY_NEIGHBOUR)
    store.execute(
        "INSERT INTO raw_privacy (url, private, changed_at)"
        " SELECT url, true, now() FROM listings WHERE provider = 'shy-corp.com'"
    )
    assert export(store, tmp_path, only=at(1).date()) == [(2, 2, ["opt_outs"]), (1, 2, ["opt_outs"])]
    text = all_text(tmp_path)
    assert [word for word in ("shy", "203.0.113.77", "/home/me") if word in text] == []
    assert [
        word for word in (NEIGHBOURS[0], "open server", "com.open/pay", "open_True") if word not in text
    ] == []

    hidden = "FROM read_parquet(?) WHERE url LIKE '%.invalid/%'"
    places = query(
        f"SELECT DISTINCT url, host, provider {hidden}", f"{tmp_path}/days/*/*/planned_checks.parquet"
    )
    assert [len(set(column)) for column in zip(*places, strict=True)] == [4, 2, 2]
    assert "p50" not in str(places)
    in_file = query(f"SELECT url, file_row_number {hidden}", str(day_folder(tmp_path) / "checks.parquet"))
    first = in_file[0][1]
    assert in_file == [(id, row) for row, (id, _) in enumerate(sorted(in_file), first)]
    assert query(
        f"SELECT DISTINCT capabilities, epoch(certificate_expires_at) % 86400 {hidden} AND described",
        str(day_folder(tmp_path) / "checks.parquet"),
    ) == [(["tools", "vendor-wide"], 0)]
    assert query(
        "SELECT DISTINCT version, epoch(published_at) % 86400 FROM read_parquet(?)",
        str(day_folder(tmp_path) / "registry_records.parquet"),
    ) == [(None, 0)]
    with rebuilt(store, tmp_path) as other:
        assert totals(other) == totals(store)


def test_opt_outs_reach_days_whose_checks_have_expired(store, tmp_path):
    fill(store)
    opt_out(store, url(3))
    export(store, tmp_path)
    write(store, [check(url(3), at(2))])
    backdate(store)
    analyze(store)
    assert len(expire_raw_checks(store, 1)) == 2

    opt_out(store, "shy-corp.com", SHY_NEIGHBOUR)
    opt_out(store, url(3), lifted=True)
    export(store, tmp_path)
    assert "shy" not in all_text(tmp_path)
    with rebuilt(store, tmp_path) as other:
        assert totals(other) == totals(store)


def test_an_opt_out_revises_only_the_days_that_it_touches(store, tmp_path, monkeypatch):
    gone = "https://mcp.shy-corp.com/mcp"
    store.insert("listing_spans", [listing("shy", gone, at(-50), at(-40)), listing("open", url(0))])
    write(store, [check(url(0), at(day)) for day in (0, 1)])
    export(store, tmp_path)
    opt_out(store, gone)
    assert export(store, tmp_path) == [(1, 2, ["opt_outs"])]
    assert "shy" not in all_text(tmp_path)
    monkeypatch.delattr(publishing.Writer, "write")
    assert export(store, tmp_path) == []


def test_a_tool_list_moves_to_the_first_day_that_may_still_show_it(store, tmp_path):
    write(store, [check(url(0), at(0), tool_hash="same"), check(url(1), at(1), tool_hash="same")])
    store.insert("listing_spans", [listing("first", url(0))])
    store.insert("raw_tool_lists", [{"tool_hash": "same", "tools": "[]"}])

    def held():
        return [
            query(f"SELECT tool_hash FROM '{day_folder(tmp_path, n)}/tool_lists.parquet'") for n in (0, 1)
        ]

    export(store, tmp_path)
    assert held() == [[("same",)], []]
    opt_out(store, url(0))
    export(store, tmp_path)
    assert held() == [[], [("same",)]]


def test_days_before_an_endpoint_was_listed_keep_their_revision(store, tmp_path):
    late = "https://mcp.shy-corp.com/mcp"
    store.insert("listing_spans", [listing("shy", late, at(1)), listing("open", url(0))])
    shared = {"certificate_issuer": "Everyone's authority"}
    write(store, [check(url(0), at(0), **shared), check(late, at(1), **shared)])
    export(store, tmp_path)
    opt_out(store, late)
    assert export(store, tmp_path) == [(2, 2, ["opt_outs"])]
    assert "shy" not in all_text(tmp_path)


def test_only_the_days_that_name_it_are_revised_and_the_newest_first(store, tmp_path):
    gone, earlier = "https://mcp.shy-corp.com/mcp", "https://quiet.example/mcp"
    store.insert("listing_spans", [listing("shy", gone, at(-50), at(-40)), listing("quiet", earlier)])
    quote = {"detail": "moved to https%3A%2F%2Fmcp.shy-corp.com"}
    write(store, [check(url(0), at(day), **quote if day == 2 else {}) for day in (0, 1, 2)])
    opt_out(store, earlier)
    export(store, tmp_path)
    opt_out(store, gone)
    assert export(store, tmp_path) == [(3, 2, ["opt_outs"]), (1, 2, ["opt_outs"])]
    assert "shy" not in all_text(tmp_path)

    # Lifting one and adding another at once is more than an addition.
    store.insert("listing_spans", [listing("old", "https://old.example/mcp", at(-50), at(-40))])
    opt_out(store, "old.example")
    opt_out(store, gone, lifted=True)
    export(store, tmp_path)
    assert query(f"SELECT detail FROM '{day_folder(tmp_path)}/checks.parquet'") == [(quote["detail"],)]


def test_an_opt_out_that_arrives_during_an_export_reaches_every_day(store, tmp_path):
    store.insert("listing_spans", [listing("shy", SHY)])
    write(store, [check(SHY, at(day)) for day in (0, 1)])
    export_now(store, tmp_path, "", NOW, tell=lambda _: opt_out(store, SHY))
    assert "shy" not in all_text(tmp_path)


def test_a_day_that_quotes_it_before_it_was_listed_is_revised(store, tmp_path):
    late = "https://mcp.shy-corp.com/mcp"
    store.insert("listing_spans", [listing("shy", late, at(1))])
    write(store, [check(url(0), at(0), redirect_target=late), check(late, at(1))])
    export(store, tmp_path)
    opt_out(store, late)
    assert export(store, tmp_path) == [(2, 2, ["opt_outs"]), (1, 2, ["opt_outs"])]
    assert "shy" not in all_text(tmp_path)
    assert export(store, tmp_path) == []


def test_subdomains_are_withheld_where_a_whole_host_or_provider_is(store, tmp_path):
    hidden = [
        "https://mcp.shy-corp.com/mcp",
        "https://shy.p50.com/mcp",
        "http://app/mcp",
        "https://in.p50.com/mcp",
    ]
    kept = ["other.p50.com", "www.p50.com", "not-a-corp.com", "some.app", "eu.in.p50.com"]
    named = ["login.shy-corp.com", "a.b.shy.p50.com", *kept]
    checks = [
        check(url(n), at(), described=True, detail=f"see {name}.", certificate_issuer=f"CA of {name}")
        for n, name in enumerate(named)
    ]
    write(store, checks)
    store.insert(
        "listing_spans",
        [listing(each, each) for each in (*hidden, NEIGHBOURS[1], "https://eu.in.p50.com/mcp")],
    )
    opt_out(store, *hidden)
    export(store, tmp_path)
    text = all_text(tmp_path)
    assert "shy" not in text
    assert [name for name in kept if f"see {name}." not in text or f"CA of {name}" not in text] == []
    assert withheld_words(store, at().date(), read_rule(store)) == {f"CA of {name}" for name in named[:2]}
    assert [*filter(read_rule(store).public, named)] == kept
