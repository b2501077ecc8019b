"""A run of many gradings, as the plugin and the command share it."""
