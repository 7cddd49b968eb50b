"""This package finds the JSON-RPC answer in an HTTP response, whether the body is JSON or an event stream."""
