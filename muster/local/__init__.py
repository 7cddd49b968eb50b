"""The servers and processes that Muster runs on this machine."""
