"""Sets how much a server may send in one check.

A test makes sure that docs/reference/probe.md states the same limits.
"""

BODY_BYTES = 10 * 2**20
"""This limits one reply after decompression, and also one list over all its pages."""
DOCUMENT_BYTES = 512 * 2**10
"""Only this much is read of OAuth metadata and of robots.txt."""
HEADER_BYTES = 64 * 2**10
COOKIES = 100
"""A check keeps at most this many cookies, because each one costs time on every later request."""
CURSOR_LENGTH = 16 * 2**10
JSON_DEPTH = 200
PIECES = 500_000
"""This limits the number of a reply's HTTP chunks, lines, or JSON commas and opening brackets.

Tiny pieces cost the most processor time per byte, so a limit on bytes alone is not enough.
"""
EVENTS = 2_000
ITEMS = 10_000
PAGES = 200
EXTRA_PAGES = 20
"""At most this many pages of prompts or resources are read. They do not affect the check's outcome."""
REDIRECTS = 20
"""A request follows as many redirects as the most patient official client does. A loop is left sooner."""
REVIEWED_LIST_BYTES = 2 * 2**20
REVIEWED_TOOL_BYTES = 128 * 2**10
"""A larger tool definition is not searched for problems, because other checks have to wait meanwhile."""
REVIEWED_INSTRUCTIONS = 64 * 2**10
