"""All that Muster withholds from what it publishes: the export, the Markdown report and the site."""
