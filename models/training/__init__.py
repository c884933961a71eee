"""Training the bundled network. Nothing else imports torch."""

LABEL_DEPTH = 7  # Defined here, so that `--help` can show it without importing numpy or torch.
