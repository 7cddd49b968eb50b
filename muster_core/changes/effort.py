"""Limits the work of comparing two tool lists, which a hostile server could otherwise make endless.

Work is counted in steps and not in seconds, so the same lists give the same answer on every machine.
"""


class TooComplex(Exception):
    """The comparison has used up its steps, or the schemas are nested too deeply."""


class Effort:
    """Counts down the steps that a comparison may still take."""

    def __init__(self, steps: int) -> None:
        self.left = steps

    def spend(self, steps: int = 1) -> None:
        """Use some steps, or raise TooComplex if too few are left."""
        if steps > self.left:
            self.left = 0
            raise TooComplex
        self.left -= steps
