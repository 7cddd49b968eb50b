"""Stops a joined worker whose token is revoked, and keeps the Redis errors that follow out of its log.

A revoked region's connections to Redis are closed, which looks just like a restart of Redis. Only the gateway
can tell the two apart, so the worker asks the gateway before it logs an error about Redis.
"""

import logging
import os
import signal
import threading
import time
from contextlib import closing

from redis import RedisError

from muster_core.errors import MusterError, TokenRefused
from muster_core.joining.token import JoinToken
from workers.joining import GatewayStore

_ANSWER_SECONDS = 2
_REST_SECONDS = 10
"""A centre that did not answer is not asked again for this long, so a cut link hardly delays the log."""


class Revocation(logging.Filter):
    """A filter for the log's handler. Create it in the worker's main process, which it will stop."""

    def __init__(self, token: JoinToken) -> None:
        super().__init__()
        self.error: TokenRefused | None = None
        self._token = token
        self._main_process = os.getpid()
        self._stopping = threading.Lock()
        self._ask_after = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        causes = record.args if isinstance(record.args, tuple) else ()
        from_celery = record.name.startswith(("celery", "kombu"))
        if not (from_celery or any(isinstance(cause, RedisError | TokenRefused) for cause in causes)):
            # Celery also announces a lost connection as a Python warning.
            return not (self.error and record.name == "py.warnings")
        for cause in causes:
            if isinstance(cause, TokenRefused):
                self._stop_worker(cause)
        if not self.error and time.monotonic() >= self._ask_after:
            self._ask()
        return not self.error

    def _ask(self) -> None:
        try:
            with closing(GatewayStore(self._token, _ANSWER_SECONDS)) as centre:
                centre.welcome()
        except TokenRefused as error:
            self._stop_worker(error)
        except MusterError:
            self._ask_after = time.monotonic() + _REST_SECONDS

    def _stop_worker(self, error: TokenRefused) -> None:
        """Remember why the worker must stop, and ask Celery once to stop it."""
        self.error = error
        if os.getpid() == self._main_process and self._stopping.acquire(blocking=False):
            os.kill(self._main_process, signal.SIGTERM)
