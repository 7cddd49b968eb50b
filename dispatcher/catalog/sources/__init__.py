"""Keeps the catalog in step with its sources, which are files, registries and piped lists."""
