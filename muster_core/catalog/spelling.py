"""Chooses the form in which a database keeps each URL, which is called the URL's spelling.

A URL is normally stored with everything masked that looks like a key. If the public registry has published
the URL, only its definite credentials are masked, because the rest is already public.

A URL or host keeps the spelling under which it was first stored, so that one endpoint never has two
histories. The exception is a harmless setting that an old release masked, which an upgrade unmasks in all
stored rows.
"""

import re
import secrets
from collections.abc import Mapping
from functools import cached_property

from muster_core.catalog.endpoint import host_of
from muster_core.catalog.listing import masking_key
from muster_core.catalog.masking import MASK, mask_of, mask_url, masks_a_setting, secrets_in
from muster_core.store.client import Store

PUBLIC_SOURCES = ["registry", "scan:registry", "import:registry"]

_URL = re.compile(r"https?://[^\s<>\"]*[^\s<>\".,;)]", re.IGNORECASE)
SHORTEST_TELLING_SECRET = 6
_PUBLIC = "SELECT DISTINCT arrayJoin([url, host]) FROM listing_spans WHERE source IN {sources:Array(String)}"
_REKEYED = "SELECT secret_url, url FROM {secrets}.secret_urls FINAL WHERE rekeyed"
_STORED = """
SELECT arrayJoin([url, bare_url]) AS stored, secret_url FROM {secrets}.secret_urls FINAL
WHERE position(stored, {mask:String})
"""
_MASKED = """
SELECT DISTINCT arrayJoin([url, host]) FROM listing_spans WHERE position(url, {mask:String})
UNION DISTINCT
SELECT arrayJoin([target, domainRFC(target)]) FROM opt_outs WHERE position(target, {mask:String})
"""


class Spelling:
    """Masks the secrets in URLs, hosts and names, consistently with what one database already holds.

    What is read from the database is cached.
    """

    def __init__(self, store: Store | None) -> None:
        """Use the database's key for hashing secrets, or a random key if there is no database."""
        self._store = store
        self._key = masking_key(store) if store else secrets.token_bytes()

    def of_url(self, url: str, *, public: bool = False) -> str:
        """Return a normalised URL in the form in which the database stores it, with its secrets masked.

        Pass `public` if the public registry lists the URL. Text that merely looks like a key is then left
        alone.
        """
        if f"{MASK}-" in url and url in self.outdated:
            return self.of_url(self.outdated[url], public=url in self._public)
        masked = mask_url(url, self._key)
        if masked != url and (rekeyed := self._after_new_key(url, masked)):
            return rekeyed
        if masked == url or masked == (bare := self._bare(url)):
            return masked
        host = self.of_host(host_of(url), public=public)
        bare, masked = (spelt.replace(host_of(spelt), host, 1) for spelt in (bare, masked))
        return self._choose(bare, masked, public)

    def of_host(self, host: str, *, public: bool = False) -> str:
        masked = mask_url(f"//{host}", self._key).removeprefix("//")
        return host if masked == host else self._choose(host, masked, public)

    def of_name(self, name: str, url: str, masked: str) -> str:
        """Return a server's name with any secret from its `url` masked. `masked` is the URL as stored."""
        name = self.within(name)
        credentials = secrets_in(url, keys=False) if name and masked != url else ()
        for secret in secrets_in(url) if name and masked != url else ():
            if len(secret) >= SHORTEST_TELLING_SECRET and secret not in masked:
                # Names that differ only in a key stay two names.
                name = name.replace(secret, MASK if secret in credentials else mask_of(secret, self._key))
        return name

    def within(self, text: str) -> str:
        """Return the text with each URL in it masked."""
        return _URL.sub(lambda url: self._of_any_url(url[0]), text) if "://" in text else text

    def secret_row(self, masked: str, url: str) -> dict[str, str | bool]:
        """Return the row of `secret_urls` that links a masked URL to its real URL."""
        bare, rekeyed = self._bare(url), self._rekeyed.get(url) == masked
        bare = "" if bare == masked or rekeyed else bare
        return {"url": masked, "secret_url": url, "bare_url": bare, "rekeyed": rekeyed}

    def rekey(self, new: Mapping[str, str]) -> None:
        """Store each URL whose API key was replaced under the old key's masked URL, so it keeps its history.

        `new` maps each new real URL to that masked URL.
        """
        taken = {*new.values()}
        self._rekeyed = {url: masked for url, masked in self._rekeyed.items() if masked not in taken} | {
            **new
        }

    def _after_new_key(self, url: str, masked: str) -> str | None:
        """Return the masked URL to store if `url` took part in a change of API key, or else None.

        The URL with the new key takes over the old key's masked URL, and so its history. If the old key is
        listed again later, it gets a masked URL of its own.
        """
        if url in self._rekeyed:
            return self._rekeyed[url]
        key, spelt = self._key, None
        while (spelt or masked) in self._rekeyed.values():
            spelt = mask_url(url, key := key + b"again")
        return spelt

    def _bare(self, url: str) -> str:
        """Return the URL with definite credentials masked, but not text that merely looks like a key.

        Public URLs are stored in this form, and release 0.1 stored every URL in this form.
        """
        return mask_url(url, self._key, keys=False)

    def _of_any_url(self, url: str) -> str:
        try:
            return self.of_url(url)
        except ValueError:  # its host cannot be read
            return mask_url(url, self._key)

    def _choose(self, bare: str, masked: str, public: bool) -> str:
        """Choose between a URL or host that shows key-like text (`bare`) and one that hides it (`masked`).

        `bare` is chosen if the public registry lists the URL or host, unless the database already uses
        `masked`.
        """
        return bare if (public or bare in self._public) and masked not in self._masked else masked

    @cached_property
    def outdated(self) -> dict[str, str]:
        """Maps each stored URL in which an old release masked a harmless parameter to the real URL."""
        stored = self._store.stream(_STORED, mask=f"{MASK}-") if self._store else ()
        return {masked: url for masked, url in stored if masks_a_setting(masked, url)}

    @cached_property
    def _rekeyed(self) -> dict[str, str]:
        stored = self._store.stream(_REKEYED) if self._store else ()
        return {url: masked for url, masked in stored if not masks_a_setting(masked, url)}

    @cached_property
    def _public(self) -> set[str]:
        return (
            {name for (name,) in self._store.stream(_PUBLIC, sources=PUBLIC_SOURCES)}
            if self._store
            else set()
        )

    @cached_property
    def _masked(self) -> set[str]:
        return {name for (name,) in self._store.stream(_MASKED, mask=f"{MASK}-")} if self._store else set()
