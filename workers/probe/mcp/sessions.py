"""Ends the sessions that a check was given."""

from workers.probe import versions
from workers.probe.exchange import Exchange, Headers
from workers.probe.step import Step

_GOODBYE_SECONDS = 2


class Sessions:
    def __init__(self, exchange: Exchange) -> None:
        self.left: bool | None = None
        """Whether one stays open. None if the server was never initialized."""
        self._exchange = exchange
        self._to_end: list[Headers] = []
        self._final_deadline = exchange.clock.deadline

    def adopt(self, version: str, headers: Headers) -> None:
        """Note a successful `initialize`, and the headers that later requests carry."""
        self.left = bool(self.left)
        if "Mcp-Session-Id" not in headers:
            return
        if not versions.may_end_session(version):
            self.left = True
            return
        self._to_end.append(headers | {"Accept": "application/json, text/event-stream"})
        # Keep a moment back, so that even a check that runs out of time ends its session.
        clock = self._exchange.clock
        clock.deadline = self._final_deadline - min(0.5, clock.timeout / 20)

    async def end(self) -> None:
        exchange = self._exchange
        exchange.clock.deadline = self._final_deadline
        for headers in self._to_end:
            step = Step("delete")
            async with exchange.bounded(step, exchange.clock.within(_GOODBYE_SECONDS)):
                await exchange.send(step, "DELETE", exchange.url, headers)
