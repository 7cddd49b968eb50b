"""From a name to an HTTP response: resolving, the address guard, connecting, TLS and sending."""
