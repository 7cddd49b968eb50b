"""Python's sleep waits for a moment of the monotonic clock, which libfaketime shifts by mistake."""

import select
import time

time.sleep = lambda seconds: select.select([], [], [], seconds) and None
