"""The real pacer on a real Redis, with a clock that the test sets."""

from workers.pacing import FleetPacer


class _ClockedRedis:
    def __init__(self, redis):
        self.redis, self.now = redis, 0

    def register_script(self, text):
        script = self.redis.register_script(text.replace("redis.call('TIME')", "{ARGV[#ARGV], 0}"))
        return lambda keys, args=(): script(keys, [*args, self.now])


def clocked_pacer(redis):
    """Return a pacer, and the object whose `now` is its time."""
    clock = _ClockedRedis(redis)
    return FleetPacer(clock), clock
