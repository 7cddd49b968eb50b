"""Provides the `muster` command, the services that it runs on this machine, and the demo."""
