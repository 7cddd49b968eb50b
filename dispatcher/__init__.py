"""Sources, the catalog, round planning and enqueueing."""
