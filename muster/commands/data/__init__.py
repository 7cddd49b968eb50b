"""The commands that read and keep up the store."""
