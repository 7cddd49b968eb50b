"""How much a server may send. A test keeps docs/reference/probe.md in step with these."""

BODY_BYTES = 10 * 2**20
"""One reply after decompression, and one list over all its pages."""
DOCUMENT_BYTES = 512 * 2**10
"""OAuth metadata and robots.txt."""
HEADER_BYTES = 64 * 2**10
COOKIES = 100
"""In one check. Each costs time on every later request."""
CURSOR_LENGTH = 16 * 2**10
JSON_DEPTH = 200
PIECES = 500_000
"""HTTP chunks, lines of a stream, or JSON's commas and opening brackets: tiny pieces cost most per byte."""
EVENTS = 2_000
ITEMS = 10_000
PAGES = 200
EXTRA_PAGES = 20
"""Of prompts or resources, which decide nothing."""
REDIRECTS = 20
"""As many as the most patient official client follows. A loop is left much sooner."""
REVIEWED_LIST_BYTES = 2 * 2**20
REVIEWED_TOOL_BYTES = 128 * 2**10
"""One tool is reviewed without a pause, so this bounds how long other checks wait."""
REVIEWED_INSTRUCTIONS = 64 * 2**10
