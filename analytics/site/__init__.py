"""The status site: pages, feeds, badges and the watch API. It reads the store and reaches nothing else."""
