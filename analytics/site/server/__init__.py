"""Serves the pages about one listing or endpoint: its status, its checks by day and its changes of tools."""
