"""Connects to ClickHouse, which Muster calls the store, and keeps rows on disk while it is unavailable."""
