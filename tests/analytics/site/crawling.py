"""Follows a site's own links."""

import re
from collections import Counter
from html import unescape
from urllib.parse import parse_qs, urldefrag, urljoin, urlsplit


def links_of(text):
    return [unescape(link) for link in re.findall(r'<[^<>]* (?:href|src)="([^"]*)"', text)]


def kind_of(address):
    parts = urlsplit(address)
    first, slash, _ = parts.path[1:].partition("/")
    return first + slash, *sorted(parse_qs(parts.query))


def crawl(site, most_of_a_kind):
    """The addresses visited, and the links that lead to an error or to a part that their page lacks."""
    root = str(site.base_url)
    waiting, replies, kinds, dead = [root], {}, Counter(), set()
    while waiting:
        address, fragment = urldefrag(link := waiting.pop())
        if address not in replies:
            kinds[kind_of(address)] += 1
            if kinds[kind_of(address)] > most_of_a_kind and "/data/" not in address:
                continue
            reply = replies[address] = site.get(address, follow_redirects=True)
            if reply.headers["content-type"].startswith(("text/html", "application/atom")):
                found = (urljoin(str(reply.url), each) for each in dict.fromkeys(links_of(reply.text)))
                waiting += [each for each in found if each.startswith(root)]
        reply = replies[address]
        if reply.status_code != 200 or (fragment and f'id="{fragment}"' not in reply.text):
            dead.add(link)
    return list(replies), dead
