from msgspec.structs import replace

from analytics.build.analyze import analyze
from analytics.report.figures import gather
from analytics.report.publication import publication, without_opt_outs
from analytics.report.text import as_markdown
from muster_core.runtime.settings import Settings
from tests.analytics.export.exported import opt_out
from tests.analytics.history import at, check, entry, listing, plan, url


def test_a_named_provider_is_withheld_but_not_our_own_words_and_the_registry_counts_as_of_the_day(store):
    shy = [url(0), url(1)]
    spans = [replace(listing(u, u), provider="shy corp", provider_named=True) for u in shy]
    spans += [replace(listing("a", url(0), at(-9), at(-5)), source="registry")]
    spans += [replace(listing("b", url(2)), source="registry")]
    store.insert("listing_spans", spans)
    plan(store, [replace(entry(u, at()), provider="shy corp") for u in shy], lambda _: 1)
    said = {"described": True, "capabilities": ["up", "1-5"], "tool_count": 1}
    store.insert("raw_checks", [check(u, at(), **said) for u in shy])
    analyze(store)
    opt_out(store, *shy)

    text = as_markdown(publication(without_opt_outs(store, gather(store)), Settings(), every_dimension=True))
    assert "shy" not in text and "| withheld | 2 (66.7%) |" in text
    assert [text.count(f"\n| {word} |") for word in ("Up", "up", "1-5")] == [1, 0, 1]
    assert "registry listed 1 of those endpoints." in text
