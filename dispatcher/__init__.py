"""The dispatcher keeps the catalog of servers, plans each round of checks, and sends the checks to workers."""
