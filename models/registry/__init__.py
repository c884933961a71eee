"""Published networks: catalog, download, installation and int8 validation."""
