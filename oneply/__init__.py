"""The command line and config.yaml: wiring only."""
