"""One day of a fleet with two regions, and more incidents and discounts than fit on a page."""

from analytics.export.daily import export_now
from tests.analytics.history import ERROR, NO_NAME, UP, at, check, listing, url, write
from tests.analytics.site.published import opt_out

ROUNDS = [at(0, minute) for minute in range(72)]
NOW = at(0, 73)
BLACKOUT, OVERRULED = 17, range(18, 70)

FLAPPING = [f"https://h{number}.p7.test/mcp" for number in range(4)]
"""The last has opted out."""
SPARED, LONG_DEAD = "https://spared.p7.test/mcp", "https://dead.p7.test/mcp"
SHOP = "https://shop7.test/mcp"
ON_VERCEL = [url(number) for number in range(6)]
OTHERS = [url(number) for number in range(6, 110)]
BOOKS = "https://xn--bcher-kva.example/caf%C3%A9/"
LONG = f"https://long.example.com/{'segment' * 60}?tenant=a"
RETIRED, NEW = "https://retired.example.org/mcp", "https://new.example.org/mcp"

CHECKED = [*FLAPPING, SPARED, LONG_DEAD, SHOP, *ON_VERCEL, BOOKS, LONG, RETIRED, *OTHERS]
IN_B = OTHERS[-55:]
NAMES = {OTHERS[-1]: "notes", OTHERS[0]: "a-notes", OTHERS[-2]: "com.example/notes", SHOP: "My Shop"}


def _seen(endpoint, number):
    if number == BLACKOUT and endpoint in IN_B:
        return NO_NAME
    platform = {"platform": "vercel"} if endpoint in ON_VERCEL else {}
    fails = (
        endpoint in (LONG_DEAD, RETIRED, LONG)
        or (endpoint in FLAPPING and number in range(1, 14, 2))
        or (endpoint == SHOP and number == 13)
        or (endpoint in ON_VERCEL[:5] and number == 15)
        or (endpoint in ON_VERCEL[1:] and number == 16)
    )
    return platform | (ERROR if fails else UP | {"era": "handshake", "protocol_version": "2025-06-18"})


def fill(store, export):
    retired = {RETIRED: at(0, 72)}
    spans = [listing(NAMES.get(each, each), each, retired_at=retired.get(each)) for each in [*CHECKED, NEW]]
    store.insert("listing_spans", spans)
    checks = [
        check(each, start, region="b" if each in IN_B else "a", **_seen(each, number))
        for number, start in enumerate(ROUNDS)
        for each in CHECKED
    ]
    write(store, checks)
    decision = {"region": "b", "discounted": True, "reason": f"See {LONG}"}
    store.insert("round_decisions", [decision | {"round": ROUNDS[number]} for number in OVERRULED])
    opt_out(store, FLAPPING[-1])
    # The change of licence replaces revision 1.
    for licence in ("", "CC-BY-4.0"):
        export_now(store, export, licence, at(1, 5))
