"""The rules of docs/reference/rules.md in plain Python: slow, and sharing no code with analytics."""

from collections import Counter, defaultdict
from fractions import Fraction

from tests.analytics.plain_discounts import (
    DAY,
    FAIL,
    PASS,
    Discounts,
    Memory,
    commonest,
    failed_platforms,
    group,
    measured,
    silent,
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
                firsts = {
                    c.url for c in made if c.attempt == 1 and not self.discounts.causes[round, c.region]
                }
                counted = [check for check in counted if check.url in firsts]
            counted.sort(key=lambda check: check.attempt)
            self.counted += self.settled(round, counted, made, tries[round])
            self.memory.learn(round, counted)
            self.platforms[round] = dict(self.memory.platform)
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
            seconded = len({c.region for c in checks}) > 1 or working <= {
                c.region for c in made if c.url == url
            }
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
            result[url] = (
                passed,
                failed,
                *shares,
                band,
                0 < days < 7 or (band == "99.9+" and passed + failed < 1000),
            )
        return result

    def reasons(self):
        return {(c.url, c.round): c.reason for c in reversed(self.counted) if c.outcome in FAIL}

    def outages(self):
        """By URL and start: the end, reason, failed rounds and reasons, and whether it was retired."""
        reasons, found, rows = self.reasons(), {}, defaultdict(list)

        def close(url, end, retired):
            if len(row := rows.pop(url, [])) >= 2:
                count = Counter(reasons[url, round] for round in row)
                found[url, row[0]] = (end, commonest(count.elements()), len(row), count, retired)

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
        """By kind, name and start: the end, the most providers and endpoints, and the failed rounds."""
        reasons, passed_on, still_open, found = self.reasons(), {}, {}, {}
        for round, platform in self.platforms.items():
            working, failing = defaultdict(list), defaultdict(list)
            for url in self.provider:
                verdict = self.verdicts.get((url, round), "unmeasured")
                if verdict == "pass":
                    passed_on[url] = round.date()
                if verdict != "unmeasured" and url in passed_on and round.date() - passed_on[url] < 7 * DAY:
                    working[self.provider[url]].append(url)
                    failing[self.provider[url]] += [url] * (verdict == "fail")
            down = {p for p, urls in working.items() if len(failing[p]) > len(urls) / 2}
            hosts = {
                p: commonest(map(platform.get, failing[p] if p in down else working[p])) for p in working
            }
            why = {p: commonest(reasons[url, round] for url in failing[p]) for p in down}
            holding = incidents_in_round(hosts, why, {p for p in down if len(failing[p]) >= 3}, still_open)
            for key, members in holding.items():
                start = still_open.setdefault(key, round)
                _, providers, endpoints, rounds = found.get((*key, start), (None, 0, 0, 0))
                failed = sum(len(failing[p]) for p in members)
                found[*key, start] = (None, max(providers, len(members)), max(endpoints, failed), rounds + 1)
            for kind, name in still_open.keys() - holding.keys():
                if {
                    "platform": name in hosts.values(),
                    "reason": hosts,
                    "provider": name in hosts.keys() - down,
                }[kind]:
                    key = (kind, name, still_open.pop((kind, name)))
                    found[key] = (round, *found[key][1:])
        return found

    def in_turn(self):
        """The counted checks in order, except that a pass has the last word in its round."""
        return sorted(self.counted, key=lambda check: (check.round, check.outcome in PASS))

    def census_endpoints(self, day):
        """By URL: outcome, era and protocol version."""
        present = {entry.url for entry in self.entries if entry.round.date() == day} | {
            row.url
            for row in self.listings
            if row.added_at.date() <= day
            and (row.retired_at is None or (row.retired_at.date() >= day and row.retired_at > row.added_at))
        }
        result = dict.fromkeys(present, ("unmeasured", "unknown", None))
        for check in self.in_turn():
            if check.url in present and day - 7 * DAY < check.round.date() <= day:
                _, era, version = result[check.url]
                era = era if check.era == "unknown" else check.era
                result[check.url] = (check.outcome, era, check.protocol_version or version)
        return result

    def census(self, day):
        """By dimension and value: endpoints, hosts and both denominators."""
        groups = defaultdict(set)
        answers = {
            check.url: check.outcome
            for check in self.in_turn()
            if check.outcome != "down" and day - 3 * DAY <= check.round.date() <= day
        }
        for url, (outcome, era, version) in self.census_endpoints(day).items():
            values = {"outcome": outcome}
            if answers.get(url, outcome) in ("up", "degraded"):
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


def incidents_in_round(platform, why, large, still_open):
    """Each with its providers. `platform` has every provider with a verdict, and `why` those down."""
    left, found = set(why), {}
    failed = failed_platforms(set(platform), set(why), platform)
    for name in {platform[p] for p in why} - {None}:
        hosted = {p for p in platform if platform[p] == name}
        goes_on = ("platform", name) in still_open and len(hosted & left) >= max(5, len(hosted) / 4) / 2
        if name in failed or goes_on:
            found["platform", name] = hosted & left
            left -= hosted
    for reason in {why[p] for p in left}:
        alike = {p for p in left if why[p] == reason}
        if len(alike) >= max(5, len(platform) / 20) / (2 if ("reason", reason) in still_open else 1):
            found["reason", reason] = alike
            left -= alike
    return found | {("provider", p): {p} for p in large if p in left or ("provider", p) in still_open}
