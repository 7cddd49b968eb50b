"""The discounts and witnesses of docs/reference/rules.md in plain Python, sharing no code with analytics."""

from collections import Counter, defaultdict
from datetime import timedelta
from math import comb, exp, log, sqrt
from statistics import mean, pvariance
from typing import NamedTuple
from urllib.parse import urlsplit

DAY = timedelta(days=1)
PASS, FAIL = ("up", "gated"), ("degraded", "down")
DNS = {"name_not_found", "dns_failure", "resolver_unreachable"}
SILENCE = DNS | {"connect_timeout", "read_timeout", "tls_timeout", "connection_reset", "host_unreachable"}
SILENCE |= {"tls_error", "certificate_expired", "certificate_not_yet_valid"}
SILENCE |= {"certificate_wrong_name", "certificate_untrusted"}


def is_name(host):
    return not host[0].isdigit() and host.split(".")[-1] != "localhost"


def measured(check):
    return check.outcome != "unmeasured"


def silent(check):
    return check.outcome == "down" and not any(check.statuses) and check.reason in SILENCE


def replied(check):
    return measured(check) and (
        check.outcome != "down" or any(check.statuses) or check.reason == "connection_refused"
    )


def commonest(values):
    values = sorted(filter(None, values))
    return max(values, key=values.count, default=None)


def plain_reply(check):
    """What anyone on the way could have sent, or None."""
    unverified = check.url.startswith("http:") and any(check.statuses)
    if check.outcome not in ("up", "degraded") and (unverified or check.reason == "connection_refused"):
        return check.reason, next(iter(check.statuses), None), check.server_header
    return None


def unwitnessed(checks):
    """Those of one region's checks in one round that lack a witness."""
    known = [c for c in checks if replied(c) or silent(c)]
    resolved = any(c.reason not in DNS and is_name(urlsplit(c.url).hostname) for c in known)
    answered = any(map(replied, known))
    return [
        c
        for c in checks
        if (silent(c) or c.reason in ("resolver_unreachable", "no_route"))
        and not (c.witnessed or (resolved if c.reason in DNS else answered))
    ]


def failed_platforms(providers, lost, platform):
    on = defaultdict(set)
    for provider in providers:
        on[platform.get(provider)].add(provider)
    on.pop(None, None)
    standing = {name: p for name, p in on.items() if len(p & lost) >= max(5, len(p) / 4)}
    others = providers.difference(*standing.values())
    if len(standing) > 3 or len(others & lost) >= len(others) / 2:
        return {}
    share = (len(others & lost) + 0.5) / (len(others) + 1)
    return {name: p for name, p in standing.items() if len(p & lost) / len(p) >= 3 * share}


def group(checks, provider):
    hosted = defaultdict(list)
    for check in checks:
        hosted[provider[check.url]].append(check)
    return hosted


class Memory:
    """What the counted checks have shown. It never forgets: its histories skip no endpoint for a week."""

    def __init__(self):
        self.passed, self.passed_from, self.failing_since = {}, {}, {}
        self.reply, self.platform = {}, {}

    def learn(self, round, counted):
        for url, checks in group(counted, {c.url: c.url for c in counted}).items():
            self.passed[url] = any(c.outcome in PASS for c in checks)
            if self.passed[url]:
                self.failing_since.pop(url, None)
            else:
                self.failing_since.setdefault(url, round)
            for check in checks:
                if check.attempt == 1:
                    self.passed_from[check.region, url] = check.outcome in PASS
                if replied(check):
                    self.reply[url], self.platform[url] = plain_reply(check), check.platform

    def platform_of(self, urls):
        return commonest(map(self.platform.get, urls))


class Finding(NamedTuple):
    mass_failure: bool
    providers: int
    dropouts: int
    threshold: float
    away: set


class Region:
    """The test for mass failure in one region."""

    def __init__(self, name, provider, memory):
        self.name, self.provider, self.memory = name, provider, memory
        self.usual, self.away_since, self.excused = [], {}, set()

    def test(self, round, firsts):
        passed, here = self.memory.passed, self.memory.passed_from
        self.hosted = group(filter(measured, firsts), self.provider)
        self.taken = {
            provider: taken
            for provider, checks in self.hosted.items()
            if (taken := [c for c in checks if passed.get(c.url) and here.get((self.name, c.url), True)])
        }
        self.dropped = {p for p, checks in self.taken.items() if sum(map(silent, checks)) > len(checks) / 2}
        self.mute = {p for p, checks in self.hosted.items() if not any(map(replied, checks))}
        self.answered = self.hosted.keys() - self.mute - self.dropped
        for provider in self.answered:
            self.away_since.pop(provider, None)
        self.excused -= self.answered

        among = self.hosted.keys() - self.excused
        found = self.weigh(among)
        platform = {
            p: self.memory.platform_of(c.url for c in checks if silent(c) or p not in self.dropped)
            for p, checks in self.taken.items()
        }
        failed = failed_platforms(among & self.taken.keys(), self.dropped, platform)
        if failed and not (rest := self.weigh(among.difference(*failed.values()))).mass_failure:
            return rest
        lasting = {p for p, since in self.away_since.items() if round - since >= DAY}
        rest = self.weigh(among - lasting)
        if (
            found.mass_failure
            and self.answered
            and not rest.mass_failure
            and rest.dropouts <= rest.providers / 2
        ):
            self.excused |= lasting
            return rest
        return found

    def weigh(self, among):
        n, k = len(among & self.taken.keys()), len(among & self.dropped)
        recent = self.usual[-96:]
        rate = (1 + sum(d for _, d in recent)) / (33 + sum(t for t, _ in recent))
        bad = n * rate * max(2, exp(5 * spread(recent)))
        threshold = max(5, min(bad + 2 * sqrt(bad), max(3 * n * rate, n * rate + 0.07 * n)))
        tail = sum(comb(n, i) * rate**i * (1 - rate) ** (n - i) for i in range(k, n + 1))
        mute = among & self.mute
        news = {p for p in mute if any(self.memory.passed.get(c.url, True) for c in self.hosted[p])}
        blackout = len(mute) >= max(5, 0.9 * len(among)) and len(news) >= 3 and k >= n / 2
        away = self.dropped | (news if blackout else set())
        return Finding(blackout or (k >= threshold and tail < 1e-5), n, k, threshold, away)

    def portal(self, firsts):
        """The reply that nearly all providers gave and the endpoints that gave it, or None."""
        checks = [c for c in firsts if (measured(c) or plain_reply(c)) and c.reason not in DNS]
        replies = Counter(filter(None, map(plain_reply, checks)))
        if not replies:
            return None
        [(reply, _)] = replies.most_common(1)
        hosted = group(checks, self.provider)
        alike = [own for own in hosted.values() if all(silent(c) or plain_reply(c) == reply for c in own)]
        changed = [c for c in checks if plain_reply(c) == reply != self.memory.reply.get(c.url)]
        changed = [c for c in changed if reply[1] != 401 or self.memory.passed.get(c.url)]
        news = sum(
            any(self.memory.passed.get(c.url, True) if silent(c) else c in changed for c in own)
            for own in alike
        )
        if len(alike) >= max(5, 0.9 * len(hosted)) and news >= 3 and changed:
            return reply, {c.url for c in checks if plain_reply(c) == reply}
        return None

    def learn(self, round, found, cause):
        if cause:
            for provider in found.away if self.answered and cause != "portal" else ():
                self.away_since.setdefault(provider, round)
            return
        if found.providers:
            self.usual.append((found.providers, found.dropouts))
        for provider in self.hosted.keys() - self.excused:
            self.away_since.pop(provider, None)


def spread(rounds):
    if not rounds:
        return 0.5
    variance = pvariance([log((d + 0.5) / n) for n, d in rounds])
    beyond_chance = max(0, variance - mean(1 / (d + 0.5) for _, d in rounds))
    weight = sum((d / (d + 4)) ** 2 for _, d in rounds)
    return sqrt((weight * beyond_chance + 4 * 0.25) / (weight + 4))


class Discounts:
    """Says which checks of each round count, and keeps the evidence."""

    def __init__(self, provider, decisions, memory):
        self.provider, self.decisions, self.memory = provider, decisions, memory
        self.regions, self.counted_at = {}, {}
        self.causes, self.evidence, self.thresholds, self.set_aside = {}, {}, {}, set()

    def counted(self, round, by_region):
        found, portals = {}, {}
        for name, checks in by_region.items():
            region = self.regions.setdefault(name, Region(name, self.provider, self.memory))
            firsts = [check for check in checks if check.attempt == 1]
            found[name] = region.test(round, firsts)
            if portal := region.portal(firsts):
                portals[name] = portal
        elsewhere = [c for name, checks in by_region.items() if name not in portals for c in checks]
        portals = [
            name
            for name, (reply, urls) in portals.items()
            if len(urls & {c.url for c in elsewhere if plain_reply(c) == reply}) <= len(urls) / 2
        ]
        could_tell = [
            each.mass_failure for each in found.values() if each.mass_failure or each.providers >= 5
        ]

        counted = []
        for name, checks in by_region.items():
            decision = self.decisions.get((round, name))
            lacking = unwitnessed(checks)
            left = [c for c in checks if measured(c) and (decision is False or c not in lacking)]
            causes = {
                "operator": decision,
                "portal": name in portals,
                "fleet": found[name].mass_failure and len(could_tell) >= 2 and all(could_tell),
                "region": found[name].mass_failure,
                "no_witness": lacking and not left,
            }
            cause = next((cause for cause, holds in causes.items() if holds and decision is not False), "")
            self.causes[round, name] = cause
            self.evidence[round, name] = (found[name].providers, found[name].dropouts, len(lacking))
            self.thresholds[round, name] = found[name].threshold
            self.regions[name].learn(round, found[name], cause)
            counted += [] if cause else left
        self.counted_at |= {check.region: round for check in counted}
        self.set_aside |= {
            (round, name, p) for name in by_region for p in self.aside(round, self.regions[name])
        }
        return [c for c in counted if (round, c.region, self.provider[c.url]) not in self.set_aside]

    def aside(self, round, region):
        if any(name != region.name and round - time < DAY for name, time in self.counted_at.items()):
            return set()
        return {p for p in region.excused if round - region.away_since[p] < 7 * DAY}
