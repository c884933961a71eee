# Settings for `oneply bot` in this clone, and for compose.yaml. Every key is optional.
# oneply/config_template.yaml explains each key and shows its default. To start from it, run:
#   cp oneply/config_template.yaml config.yaml
