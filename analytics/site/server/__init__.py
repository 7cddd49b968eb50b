"""Everything about one listing or endpoint: its page, its days and its changes of tools."""
