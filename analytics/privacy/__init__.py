"""All that the export and the site withhold of endpoints that are private or have opted out."""
