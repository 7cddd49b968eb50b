"""This package runs checks: it takes batches from Celery, paces them, probes servers and stores the rows."""
