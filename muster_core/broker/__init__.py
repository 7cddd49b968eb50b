"""Connects the dispatcher and the workers through Redis and Celery."""
