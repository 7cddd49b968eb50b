"""The rules of docs/methodology.md in plain Python: slow, and sharing no code with analytics."""

from collections import Counter, defaultdict
from fractions import Fraction

from tests.analytics.plain_discounts import (
    DAY, FAIL, PASS, Discounts, Memory, failed_platforms, group, measured, silent,
)


def one_per_key(checks):
    kept = {}
    for check in sorted(checks, key=lambda c: (c.outcome == "unmeasured", c.checked_at)):
        kept.setdefault((check.url, check.round, check.attempt), check)
    return [kept[key] for key in sorted(kept, key=lambda key: (key[1], key[2], key[0]))]


class Figures:
    def __init__(self, entries, checks, listings, decisions, tries):
        self.entries, self.listings = entries, listings
        self.host = {row.url: row.host for row in [*entries, *listings]}
        self.provider = {entry.url: entry.provider for entry in entries}
        checks = one_per_key(checks)
        rounds = defaultdict(lambda: defaultdict(list))
        for entry in entries:
            rounds[entry.round].setdefault(entry.region, [])
        for check in checks:
            rounds[check.round][check.region].append(check)

        self.memory = Memory()
        self.discounts = Discounts(self.provider, decisions, self.memory)
        self.counted, self.platforms = [], {}
        for round, by_region in sorted(rounds.items()):
            made = [check for own in by_region.values() for check in own]
            counted = self.discounts.counted(round, by_region)
            if tries[round] == 2:
                firsts = {c.url for c in made if c.attempt == 1 and not self.discounts.causes[round, c.region]}
                counted = [check for check in counted if check.url in firsts]
            counted.sort(key=lambda check: check.attempt)
            self.counted += self.settled(round, counted, made, tries[round])
            self.platforms[round] = self.memory.platforms(counted, self.provider)
            self.memory.learn(round, counted)
        self.verdicts = self.judged(self.counted)
        self.raw = self.judged(list(filter(measured, checks)))
        self.first_try = self.judged([check for check in self.counted if check.attempt == 1])

    def settled(self, round, counted, made, tries):
        """The counted checks of the endpoints whose round is settled."""
        found, working = [], {check.region for check in counted}
        for url, checks in group(counted, {c.url: c.url for c in counted}).items():
            if round - self.memory.failing_since.get(url, round) >= DAY:
                needed = 1
            elif self.memory.passed.get(url) and all(map(silent, checks)):
                needed = min(3, tries)
            else:
                needed = min(2, tries)
            seconded = len({c.region for c in checks}) > 1 or working <= {c.region for c in made if c.url == url}
            confirmed = len(checks) >= needed and (needed == 1 or tries < 3 or seconded)
            if confirmed or any(check.outcome in PASS for check in checks):
                found += checks
        return found

    def judged(self, checks):
        verdicts = {(entry.url, entry.round): "unmeasured" for entry in self.entries}
        verdicts |= {(c.url, c.round): "fail" for c in checks if c.outcome in FAIL}
        return verdicts | {(c.url, c.round): "pass" for c in checks if c.outcome in PASS}

    def uptime(self, day):
        """By URL: passed, failed, uptime, raw, first try, coverage, band and provisional."""

        def window(verdicts):
            found = defaultdict(list)
            for (url, round), verdict in verdicts.items():
                if day - 30 * DAY < round.date() <= day:
                    found[url].append((round.date(), verdict))
            return found

        def share(found):
            count = Counter(verdict for _, verdict in found)
            return count["pass"] / (count["pass"] + count["fail"]) if count["pass"] + count["fail"] else None

        result, raw, first_try = {}, window(self.raw), window(self.first_try)
        for url, found in window(self.verdicts).items():
            passed, failed = (sum(verdict == wanted for _, verdict in found) for wanted in ("pass", "fail"))
            days = len({date for date, verdict in found if verdict != "unmeasured"})
            band = None
            if days:
                exact = Fraction(passed, passed + failed)
                band = (
                    "99.9+"
                    if exact >= Fraction("0.999")
                    else "95-99.9"
                    if exact >= Fraction("0.95")
                    else "under-95"
                )
            shares = (share(found), share(raw[url]), share(first_try[url]), (passed + failed) / len(found))
            result[url] = (passed, failed, *shares, band, 0 < days < 7 or (band == "99.9+" and passed + failed < 1000))
        return result

    def reasons(self):
        return {(c.url, c.round): c.reason for c in reversed(self.counted) if c.outcome in FAIL}

    def outages(self):
        """By URL and start: the end, the reason, the failed rounds, the reasons and whether it was retired."""
        reasons, found, rows = self.reasons(), {}, defaultdict(list)

        def close(url, end, retired):
            if len(row := rows.pop(url, [])) >= 2:
                count = Counter(reasons[url, round] for round in row)
                found[url, row[0]] = (end, max(sorted(count), key=count.get), len(row), count, retired)

        retirements = {(row.url, row.retired_at): "retired" for row in self.listings if row.retired_at}
        for (url, time), what in sorted((self.verdicts | retirements).items()):
            if what == "fail":
                rows[url].append(time)
            elif what != "unmeasured":
                close(url, time, what == "retired")
        for url in list(rows):
            close(url, None, False)
        return found

    def incidents(self):
        """By kind, name and start: the end."""
        reasons, passed_on, started, found = self.reasons(), {}, {}, {}
        for round, platform in self.platforms.items():
            results = {u: v for (u, r), v in self.verdicts.items() if r == round and v != "unmeasured"}
            working, failing = defaultdict(list), defaultdict(list)
            for url, verdict in results.items():
                if verdict == "pass":
                    passed_on[url] = round.date()
                if url in passed_on and round.date() - passed_on[url] < 7 * DAY:
                    working[self.provider[url]].append(url)
                    failing[self.provider[url]] += [reasons[url, round]] if verdict == "fail" else []
            if not working:
                continue
            down = {p for p, urls in working.items() if len(failing[p]) > len(urls) / 2}
            left, holding = set(down), set()
            for name in {platform.get(p) for p in down} - {None}:
                least = 0.5 if ("platform", name) in started else 1
                if on := failed_platforms(set(working), down, platform, least).get(name):
                    holding.add(("platform", name))
                    left -= on
            why = {p: max(sorted(failing[p]), key=failing[p].count) for p in left}
            for reason, count in Counter(why.values()).items():
                if count >= max(5, len(working) / 20) * (0.5 if ("reason", reason) in started else 1):
                    holding.add(("reason", reason))
                    left -= {p for p in why if why[p] == reason}
            holding |= {("provider", p) for p in left if len(failing[p]) >= 3}
            for kind, name in list(started):
                lasts = kind == "provider" and (name in down or name not in working)
                if (kind, name) not in holding and not lasts:
                    found[kind, name, started.pop((kind, name))] = round
            started = dict.fromkeys(holding, round) | started
        return found | {(*key, start): None for key, start in started.items()}

    def census_endpoints(self, day):
        """By URL: outcome, era and protocol version."""
        present = {entry.url for entry in self.entries if entry.round.date() == day} | {
            row.url
            for row in self.listings
            if row.added_at.date() <= day
            and (row.retired_at is None or (row.retired_at.date() >= day and row.retired_at > row.added_at))
        }
        result = dict.fromkeys(present, ("unmeasured", "unknown", None))
        for check in self.counted:
            if check.url in present and day - 7 * DAY < check.round.date() <= day:
                _, era, version = result[check.url]
                era = era if check.era == "unknown" else check.era
                result[check.url] = (check.outcome, era, check.protocol_version or version)
        return result

    def census(self, day):
        """By dimension and value: endpoints, hosts and both denominators."""
        groups = defaultdict(set)
        for url, (outcome, era, version) in self.census_endpoints(day).items():
            values = {"outcome": outcome}
            if outcome in ("up", "degraded"):
                values |= {"era": era, "protocol_version": version or "unknown"}
            for dimension, value in values.items():
                groups[dimension, value].add(url)
                groups[dimension, None].add(url)
        sizes = {key: (len(urls), len({self.host[url] for url in urls})) for key, urls in groups.items()}
        return {key: (*size, *sizes[key[0], None]) for key, size in sizes.items() if key[1]}

    def era_moves(self):
        moves, last = set(), {}
        for check in self.counted:
            if check.era != "unknown":
                day, era = last.get(check.url, (None, check.era))
                if era != check.era and check.round.date() - day < 30 * DAY:
                    moves.add((check.url, check.round, era, check.era))
                last[check.url] = (check.round.date(), check.era)
        return moves
