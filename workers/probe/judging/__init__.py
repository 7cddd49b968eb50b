"""Says what the steps of a check mean. Nothing here does I/O."""
