"""Counts Ctrl-C and SIGTERM: the first asks for an orderly stop, the second insists."""

import signal


class Interrupts:
    def __init__(self) -> None:
        self.count = 0
        self._before = {
            number: signal.signal(number, self._note)
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN  # as under nohup
        }

    def restore(self) -> None:
        """From here on a signal ends the command at once."""
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _note(self, *_: object) -> None:
        self.count += 1
