"""Holds the code that the dispatcher, the workers and analytics share, such as records, settings and the
store.
"""

__version__ = "0.3.0"
