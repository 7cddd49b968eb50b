"""Counts Ctrl-C and other stop signals, so a command can stop gently at first and at once on the second."""

import signal


class Interrupts:
    """Catches SIGINT, SIGTERM and SIGHUP from the moment it is created, and counts them in `count`."""

    def __init__(self) -> None:
        self.count = 0
        self._before = {
            number: signal.signal(number, self._note)
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN  # nohup ignores SIGHUP
        }

    def restore(self) -> None:
        """Put the earlier signal handlers back, so that the next signal ends the command at once."""
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _note(self, *_: object) -> None:
        self.count += 1
