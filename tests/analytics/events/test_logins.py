from analytics.build.analyze import analyze
from analytics.events.sending import Messenger
from muster_core.runtime.settings import Settings
from tests.analytics.history import at, listing, url, write
from tests.analytics.logins import ALL, TYPESCRIPT, checks_of, discount

# The watch begins after the first round, midnight comes before the fourth, and the fifth is discounted.
TOLD = {
    "sB?B?B": [(1, ALL)],
    "?B?s??": [(1, ALL), (3, [])],
    "sBsB??": [(1, ALL), (2, []), (3, ALL)],
    "sT?B??": [(1, TYPESCRIPT), (3, ALL)],
    "sB-tdo": [(1, ALL), (5, [])],
    "B??B??": [],
    "B??s??": [(3, [])],
    "s???B?": [],
}


def logins(receiver):
    return [post for post in receiver.posts if post["event"].startswith("login_")]


def test_a_login_that_breaks_or_is_mended_is_told_once(store, receiver):
    urls = {signs: url(number) for number, signs in enumerate(TOLD)}
    store.insert("listing_spans", [listing(signs, endpoint) for signs, endpoint in urls.items()])
    starts = [at(1, 30 * (number - 3)) for number in range(6)]
    write(store, [one for signs in urls for one in checks_of(urls[signs], signs[:1], starts[:1])])
    webhook = Messenger(store, Settings(webhook_url=receiver.url, watch="*"))
    webhook.send_due(at(1, -80))
    write(store, [one for signs in urls for one in checks_of(urls[signs], signs[1:], starts[1:])])
    discount(store, starts[4])
    analyze(store)
    webhook.send_due(at(1, 200))
    webhook.send_due(at(1, 201))

    posts, numbers = logins(receiver), {f"{start:%FT%TZ}": number for number, start in enumerate(starts)}
    assert {
        signs: [(numbers[post["at"]], post["details"]["clients"]) for post in posts if post["url"] == one]
        for signs, one in urls.items()
    } == TOLD
    assert {(post["event"], bool(post["details"]["clients"])) for post in posts} == {
        ("login_broken", True),
        ("login_mended", False),
    }
    assert posts[0]["text"] == (
        f"Broken login: sB?B?B ({url(0)}). Nobody can log in, because the login is broken for every official "
        "client (python-1, python-2, typescript-1, typescript-2)."
    )


def test_a_rebuild_tells_nothing_again_and_an_announced_break_is_always_ended(store, receiver):
    store.insert("listing_spans", [listing("moved", url(0)), listing("erased", url(1))])
    webhook = Messenger(store, Settings(webhook_url=receiver.url, watch="*"))
    webhook.send_due(at(0, -1))

    def play(start, *signs):
        write(store, [one for n, sign in enumerate(signs) for one in checks_of(url(n), sign, [start])])
        analyze(store)
        webhook.send_due(start.replace(minute=10))
        return [(post["event"], *post["listings"]) for post in logins(receiver)]

    broke = [("login_broken", "moved"), ("login_broken", "erased")]
    assert play(at(0), "B", "B") == broke
    # Without the first round, one login breaks four days later, and the other never did.
    discount(store, at(0))
    assert play(at(4), "B", "?") == broke
    assert play(at(4, 60), "B", "s") == [*broke, ("login_mended", "erased")]
