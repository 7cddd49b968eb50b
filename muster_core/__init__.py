"""What every role shares: records, settings, the store, the job format and the spool."""

__version__ = "0.3.0"
