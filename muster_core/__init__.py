"""Holds the code that the dispatcher, the workers and analytics share, such as records and settings."""

__version__ = "0.4.0"
