"""The way to Redis and Celery."""
