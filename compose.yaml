# See docs/deployment.md.
services:
  bot:
    build:
      context: .
      target: cpu  # Or gpu, with the last line switched on.
    environment:
      # From the shell or from .env. Not `:?`, which would fail every Compose command without it.
      LICHESS_BOT_TOKEN: ${LICHESS_BOT_TOKEN:-}
    volumes:
      - data:/data
      # Copy oneply/config_template.yaml to config.yaml first.
      - type: bind
        source: ./config.yaml
        target: /data/config.yaml
        read_only: true
        bind:
          create_host_path: false  # Otherwise Docker creates a directory for a missing file.
    restart: unless-stopped
    # The longest blitz game, 0+11 to Lichess's limit of 600 plies, takes 110 minutes.
    stop_grace_period: 2h
    # gpus: all

volumes:
  data:
