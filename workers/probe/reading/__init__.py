"""From a response to a JSON-RPC answer: bodies, event streams and messages."""
