"""This package says what the requests and replies of a check mean. Nothing here does any I/O."""
