"""Where listings come from: reading files and registries, and syncing the catalog to what they hold."""
