"""The dispatcher keeps the catalog of servers, plans each round of checks, and sends them to workers."""
