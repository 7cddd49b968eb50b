"""The rules of docs/methodology.md in plain Python: slow, and sharing no code with analytics."""

from collections import Counter, defaultdict
from datetime import timedelta
from fractions import Fraction
from math import comb

DAY = timedelta(days=1)
PASS, FAIL = ("up", "gated"), ("degraded", "down")


def one_per_key(checks):
    kept = {}
    for check in sorted(checks, key=lambda c: (c.outcome == "unmeasured", c.checked_at)):
        kept.setdefault((check.url, check.round, check.attempt), check)
    return [kept[key] for key in sorted(kept, key=lambda key: (key[1], key[2], key[0]))]


class MassFailure:
    """Rule 5. It leaves out forgetting: the histories that it is given never skip an endpoint for a week."""

    def __init__(self, provider):
        self.provider = provider
        self.last, self.last_anywhere = {}, {}
        self.baseline = defaultdict(list)
        self.away_since, self.answered_at, self.excused = (
            defaultdict(dict),
            defaultdict(dict),
            defaultdict(set),
        )
        self.discounted, self.set_aside, self.evidence = set(), set(), {}

    def judge(self, round, by_region, decisions):
        found = {region: self.test(round, region, checks) for region, checks in by_region.items()}
        for region, (failure, tested, dropouts, away, answered) in found.items():
            self.evidence[round, region] = (tested, dropouts)
            aside = self.aside(round, region)
            self.set_aside |= {(round, region, provider) for provider in aside}
            if decisions.get((round, region), failure):
                self.discounted.add((round, region))
                for provider in away if answered else ():
                    self.away_since[region].setdefault(provider, round)
                continue
            if tested:
                self.baseline[region].append((tested, dropouts))
            for check in by_region[region]:
                if self.provider[check.url] not in self.excused[region]:
                    self.away_since[region].pop(self.provider[check.url], None)
                if self.provider[check.url] not in aside:
                    self.last[region, check.url] = self.last_anywhere[check.url] = check.outcome in PASS

    def test(self, round, region, checks):
        hosted = defaultdict(list)
        for check in checks:
            before = self.last.get((region, check.url), self.last_anywhere.get(check.url))
            hosted[self.provider[check.url]].append(
                (before, check.outcome in PASS, check.reason == "name_not_found")
            )
        taken = {p: [now for before, now, _ in seen if before] for p, seen in hosted.items()}
        dropped = {p for p, results in taken.items() if results.count(False) > len(results) / 2}
        answered = {p for p, seen in hosted.items() if any(now for _, now, _ in seen)} - dropped
        no_reply = {p for p, seen in hosted.items() if all(mute for _, _, mute in seen)}
        silent = {p for p in no_reply if any(before is not False for before, _, _ in hosted[p])}
        silent |= no_reply & {self.provider[c.url] for c in checks if self.last_anywhere.get(c.url)}
        for provider in answered:
            self.answered_at[region][provider] = round
            self.away_since[region].pop(provider, None)
            self.excused[region].discard(provider)

        def weigh(among):
            n, k = sum(bool(taken[p]) for p in among), len(dropped & among)
            recent = self.baseline[region][-48:]
            rate = (1 + sum(d for _, d in recent)) / (33 + sum(t for t, _ in recent))
            tail = sum(comb(n, i) * rate**i * (1 - rate) ** (n - i) for i in range(k, n + 1))
            blackout = (
                len(silent & among) >= 3 and len(no_reply & among) >= max(5, 0.9 * len(among)) and k >= n / 2
            )
            beyond = k >= 5 and tail < 1e-5 and k >= 3 * n * rate and k >= n * rate + 0.07 * n
            return blackout or beyond, n, k, dropped | (silent if blackout else set()), answered

        result = weigh(hosted.keys() - self.excused[region])
        if result[0] and answered:
            lasting = {p for p, since in self.away_since[region].items() if round - since >= DAY}
            others = weigh(hosted.keys() - self.excused[region] - lasting)
            if not others[0] and others[2] <= others[1] / 2:
                self.excused[region] |= lasting
                return others
        return result

    def aside(self, round, region):
        reached = {
            provider
            for other, answers in self.answered_at.items()
            for provider, time in answers.items()
            if other != region and round - time < DAY
        }
        if reached:
            return self.excused[region] & reached
        return {p for p in self.excused[region] if round - self.away_since[region][p] < 7 * DAY}


class Figures:
    def __init__(self, entries, checks, listings, decisions):
        self.entries, self.listings = entries, listings
        self.host = {row.url: row.host for row in [*entries, *listings]}
        provider = {entry.url: entry.provider for entry in entries}
        checks = one_per_key(checks)
        measured = [check for check in checks if check.outcome != "unmeasured"]

        rounds = defaultdict(dict)
        for row in [*entries, *checks]:
            rounds[row.round].setdefault(row.region, [])
        for check in measured:
            if check.attempt == 1:
                rounds[check.round][check.region].append(check)
        self.test = MassFailure(provider)
        for round in sorted(rounds):
            self.test.judge(round, rounds[round], decisions)

        firsts = {
            (c.url, c.round)
            for c in checks
            if c.attempt == 1 and (c.round, c.region) not in self.test.discounted
        }
        self.counted = [
            c
            for c in measured
            if (c.url, c.round) in firsts
            and (c.round, c.region) not in self.test.discounted
            and (c.round, c.region, provider[c.url]) not in self.test.set_aside
        ]
        self.verdicts = self.judged(self.counted)
        self.raw = self.judged(measured)
        self.first_try = self.judged([check for check in self.counted if check.attempt == 1])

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
            result[url] = (passed, failed, *shares, band, 0 < days < 7)
        return result

    def outages(self):
        reasons = {(c.url, c.round): c.reason for c in reversed(self.counted) if c.outcome in FAIL}
        found, rows = set(), defaultdict(list)
        for (url, round), verdict in sorted(self.verdicts.items()):
            if verdict == "fail":
                rows[url].append(round)
            elif verdict == "pass" and len(row := rows.pop(url, [])) >= 2:
                found.add((url, row[0], round, reasons[url, row[0]], len(row)))
        return found | {
            (url, row[0], None, reasons[url, row[0]], len(row)) for url, row in rows.items() if len(row) >= 2
        }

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
