"""The probe, the Celery app that runs it, and pacing."""
