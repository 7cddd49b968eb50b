"""All that the export and the site withhold of endpoints that have opted out."""
