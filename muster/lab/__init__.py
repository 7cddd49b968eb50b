"""Provides the lab: made-up MCP servers on loopback, for the demo, the tests and the benchmarks."""
