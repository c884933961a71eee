"""The command line, config.yaml and the local page."""
