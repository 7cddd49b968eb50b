"""Defines `Failure`, which says why a request got no usable reply, and turns system errors into failures."""

import errno
import os
import ssl

_BY_ERRNO = {
    errno.ECONNREFUSED: "connection_refused",
    errno.ETIMEDOUT: "connect_timeout",
    errno.EHOSTUNREACH: "host_unreachable",
    errno.EHOSTDOWN: "host_unreachable",
    errno.ECONNRESET: "connection_reset",
    errno.ECONNABORTED: "connection_reset",
    errno.ENOTCONN: "connection_reset",
    errno.EPIPE: "connection_reset",
    errno.ENETUNREACH: "no_route",
    errno.ENETDOWN: "no_route",
    errno.EADDRNOTAVAIL: "no_route",
    errno.EAFNOSUPPORT: "no_route",
    errno.EACCES: "no_route",
    errno.EPERM: "no_route",
    errno.EMFILE: "out_of_resources",
    errno.ENFILE: "out_of_resources",
    errno.ENOBUFS: "out_of_resources",
    errno.ENOMEM: "out_of_resources",
    errno.ENOSPC: "out_of_resources",
}
# OpenSSL's X509_V_ERR numbers.
_BY_VERIFY_CODE = {
    9: "certificate_not_yet_valid",
    10: "certificate_expired",
    62: "certificate_wrong_name",
    64: "certificate_wrong_name",
}


class Failure(Exception):
    """Says why a request got no usable reply.

    `reason` is one of the codes in `muster_core.records.reasons`.
    """

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail


def failure_of(error: Exception) -> Failure:
    """Turn any exception into a `Failure`. An unknown error counts as our own fault (`probe_error`)."""
    if isinstance(error, Failure):
        # A copy has no traceback, whose frames would keep a refused body alive.
        return Failure(error.reason, error.detail)
    if isinstance(error, ssl.SSLCertVerificationError):
        return Failure(_BY_VERIFY_CODE.get(error.verify_code, "certificate_untrusted"), error.verify_message)
    if isinstance(error, ssl.SSLError):
        return Failure("tls_error", (getattr(error, "reason", None) or "").lower().replace("_", " "))
    if isinstance(error, OSError) and error.errno in _BY_ERRNO:
        return Failure(_BY_ERRNO[error.errno], os.strerror(error.errno))
    if isinstance(error, MemoryError):
        return Failure("out_of_resources", "no memory")
    # The message is left out: it may quote the URL or the server.
    return Failure("probe_error", type(error).__name__)
