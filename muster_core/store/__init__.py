"""The way to ClickHouse: its client and schema, and the spool for when it is away."""
