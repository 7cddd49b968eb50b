"""Provides what every long-running Muster process needs: settings, logs, metrics and repeated tasks."""
