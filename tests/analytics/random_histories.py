"""Seeded histories that mix every kind of trouble, ours and the servers'."""

import random
from datetime import timedelta

import msgspec

from analytics.build.analyze import analyze
from tests.analytics.history import ERROR, GATED, REFUSED, UP, at, check, entry, listing, plan, url

SILENT = [{"outcome": "down", "reason": r} for r in ("name_not_found", "connect_timeout", "connection_reset")]
SILENT += [{"outcome": "down", "reason": "certificate_expired"}]
LOUD = [ERROR, REFUSED, {"outcome": "degraded", "statuses": [200, 404]}]
LOUD += [{"outcome": "down", "reason": "invalid_url"}]
LOUD += [{"outcome": "down", "reason": "read_timeout", "statuses": [200, None]}]
UNMEASURED = [{"outcome": "unmeasured", "statuses": [429]}]
UNMEASURED += [{"outcome": "unmeasured", "reason": r} for r in ("resolver_unreachable", "probe_error")]
PLATFORMS = ["vercel", "vercel", "render", None, None, None]
KINDS = [[UP], [GATED], LOUD, SILENT, UNMEASURED]
PORTALS = [
    {"outcome": "gated", "statuses": [302], "server_header": "portal"},
    {"outcome": "down", "reason": "not_mcp", "statuses": [200], "server_header": "portal"},
    {"outcome": "unmeasured", "reason": "unexplained_refusal", "statuses": [403]},
    REFUSED,
]
# Rounds start at both ends of a day, so that checks run over midnight.
MINUTES = [0, 200, 400, 600, 800, 1000, 1200, 1439.99]


class History:
    def __init__(self, seed, regions, days, providers):
        self.chance = chance = random.Random(seed)
        self.regions = regions
        self.platform = {}
        for provider in range(providers):
            platform = chance.choice(PLATFORMS)
            scheme = chance.choice(["http:", "https:"])
            for n in range(6 if provider < 2 < providers - 1 else 1):
                self.platform[url(provider, n).replace("https:", scheme)] = platform
                platform = chance.choice([platform, *PLATFORMS])
        self.platform["http://192.0.2.1/mcp"] = None
        self.urls = urls = list(self.platform)
        kinds = [[90, 5, 1, 2, 2]] * 10 + [[3, 1, 3, 3, 1], [0, 0, 4, 5, 1]]
        self.weights = {u: chance.choice(kinds) for u in urls}
        self.lost_for_good = set(chance.sample(urls, len(urls) // 2))
        self.entries, self.checks, self.decisions, self.tries, self.outage = [], [], {}, {}, {}
        self.listings = [
            listing(u, u, at(days[0], 5), chance.choice([None, at(days[-1] - 1, 7), at(days[-1], 7)]))
            for u in [*urls[::2], url(98), url(99)]
        ]
        rounds = [at(day, minute).replace(microsecond=0) for day in days for minute in MINUTES]
        for number, round in enumerate(rounds):
            self.add_round(number, round)

    def add_round(self, number, round):
        chance, regions = self.chance, self.regions
        self.tries[round] = chance.choice([1, 2, 3, 3, 3])
        faults = {region: self.fault() for region in regions}
        if chance.random() < 0.5:
            self.outage = self.shared_outage()
        if number > 16 and chance.random() < 0.2:
            self.decisions[round, chance.choice(regions)] = chance.random() < 0.5
        for position, u in enumerate(self.urls):
            if chance.random() < 0.03:
                continue
            region = regions[(position + number) % len(regions)]
            self.entries.append(entry(u, round, region))
            for attempt in range(1, chance.choice([1, 2, 3, 3, 3, 3, 4, 4]) + 1):
                seen = faults[region](u) or self.own_state(u, region, number)
                if chance.random() > 0.03:
                    self.checks += self.reports(u, round, region, attempt, seen)
                if seen["outcome"] in ("up", "gated") and chance.random() < 0.9:
                    break
                region = regions[(regions.index(region) + (chance.random() < 0.8)) % len(regions)]

    def fault(self):
        """What a region's own trouble makes of a check, if anything."""
        chance = self.chance
        loss, silence, portal = chance.choice([0.15, 0.7, 1]), chance.choice(SILENT), chance.choice(PORTALS)
        return chance.choices(
            [
                lambda u: None,
                lambda u: silence if chance.random() < loss else None,
                lambda u: portal if u.startswith("http:") or portal is REFUSED else SILENT[-1],
            ],
            [8, 2, 1],
        )[0]

    def shared_outage(self):
        chance = self.chance
        hit = chance.choice(
            [
                [],
                [],
                [u for u in self.urls if self.platform[u] == "vercel" and chance.random() < 0.9],
                [u for u in self.urls if chance.random() < 0.2],
                [u for u in self.urls if ".p0." in u],
            ]
        )
        return dict.fromkeys(hit, chance.choice([ERROR, REFUSED, SILENT[1]]))

    def own_state(self, u, region, number):
        if region == "a" and number > 10 and u in self.lost_for_good:
            return SILENT[0]
        seen = self.outage.get(u) or self.chance.choice(self.chance.choices(KINDS, self.weights[u])[0])
        return seen | {"platform": self.platform[u]} if "statuses" in seen else seen

    def reports(self, u, round, region, attempt, seen):
        """The check, which now and then is reported again, and differently."""
        chance = self.chance
        if seen in SILENT:
            reason = "connect_timeout" if "192.0" in u else seen["reason"]
            seen = seen | {"reason": reason, "witnessed": chance.random() < 0.3}
        if seen["outcome"] in ("up", "degraded"):
            seen = seen | {
                "era": chance.choice(["modern"] * 6 + ["handshake", "unknown"]),
                "protocol_version": chance.choice(["2026-07-28", "2025-06-18", None]),
            }
        first = check(u, round, region=region, attempt=attempt, **seen)
        if chance.random() > 0.05:
            return [first]
        later = first.checked_at + timedelta(seconds=chance.choice([-0.5, 9]))
        other = chance.choice([UP, ERROR, UNMEASURED[0]]) | {"platform": self.platform[u]}
        return [first, first, check(u, round, region=region, attempt=attempt, checked_at=later, **other)]


def analyze_in_two_parts(store, history, seed, late_from):
    checks = random.Random(seed).sample(history.checks, len(history.checks))
    plan(store, history.entries, history.tries.get)
    store.insert("raw_checks", [c for n, c in enumerate(checks) if n % 7 or c.round < late_from])
    store.insert("listing_spans", [msgspec.structs.replace(row, retired_at=None) for row in history.listings])
    store.insert(
        "round_decisions",
        [{"round": key[0], "region": key[1], "discounted": d} for key, d in history.decisions.items()],
    )
    analyze(store)
    store.insert("raw_checks", [c for c in checks[::7] if c.round >= late_from])
    store.insert("listing_spans", [row for row in history.listings if row.retired_at])
    analyze(store)
