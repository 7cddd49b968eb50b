"""What a running role needs: settings, logs, metrics and repeated work."""
