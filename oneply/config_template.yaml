# Settings for `oneply bot`. Every key is optional, and each is shown here at its default.
# Paths are relative to this file. The token is never stored: it comes from LICHESS_BOT_TOKEN.
# `oneply control reload` applies changes to a running bot, except to data_dir and lichess.url.

data_dir: data              # games.jsonl, PGN files and logs
log_level: info             # debug, info, warning or error

lichess:
  url: https://lichess.org
  concurrency: 1            # games at once; they share one copy of the network

matchmaking:
  enabled: true             # challenge online bots near our rating
  rated: true
  clocks: [3+0, 3+2, 5+0]   # minutes+seconds; each challenge picks one
  rating_range: 300         # either side of our rating; doubled while that is provisional
  expected_rating: 0        # used while our rating is provisional and higher; 0: the network's estimate
  pause_seconds: 10         # at least this long between outgoing challenges

challenges:                 # which incoming ones to accept
  speeds: [blitz]           # bullet, blitz, rapid, classical, correspondence
  modes: [rated, casual]
  opponents: [human, bot]
  from_position: true       # other variants are always declined
  min_rating: 0
  max_rating: 4000
  allow: []                 # if not empty, only these users
  block: []                 # never these users, in matchmaking too
  slots_for_humans: 0       # of lichess.concurrency, those that bots may not take
  queue_size: 5             # challenges that may wait for a slot, humans first; 0 declines at once
  queue_timeout_seconds: 900
  max_correspondence_games: 10  # they take no slot
  humans:
    min_base_seconds: 0
    max_base_seconds: 10800
    min_increment_seconds: 0
    max_increment_seconds: 180
    max_games_in_a_row: 5   # with one opponent; 0 for no limit
    max_games_per_day: 20   # with one opponent; 0 for no limit
  bots:
    min_base_seconds: 0
    max_base_seconds: 10800
    min_increment_seconds: 0
    max_increment_seconds: 180
    max_games_in_a_row: 3   # these two also limit matchmaking
    max_games_per_day: 10

arenas:
  join: []                  # arena ids or URLs
  teams: []                 # team ids or URLs; the bot joins each of their arenas that allows bots
  lead_seconds: 600         # reserve a slot and pause matchmaking this long before the start

game:
  # Chat messages may contain {me} and {opponent}. "" sends none.
  greeting: "Good luck! I'm Oneply, and I play without search. Type !help for commands."
  goodbye: "Good game, {opponent}!"  # if greeting is "", this and the next two default to ""
  spectator_greeting: "I'm {me}, and I play without search. Type !help for commands."
  spectator_goodbye: "Thanks for watching."
  accept_draw_below: 0.3    # accept an offer when our win probability is under this; 0 never
  offer_draw_after: 0       # offer after this many moves in a row between 45% and 55%; 0 never
  resign_below: 0           # resign after three moves in a row under this; 0 never
  takebacks: never          # never, casual or always; also needs the account's preference on Lichess
  abort_after: 30           # seconds to wait for the opponent's first move
  move_overhead_ms: 300     # allowed for the network on each move; bots get no lag compensation

engine:
  model: auto               # the strongest installed; or bundled, a name from `oneply pull`, a file
  device: auto              # auto, cpu or cuda
  precision: auto           # auto, fp32, fp16 or int8
  threads: 0                # 0: one for the bundled network, every core for the others
  leela_mode: auto          # mixed, value or policy; auto is policy for Maia, otherwise mixed
  candidates: -1            # moves scored in play; 0 all; -1 a few for bundled and mixed mode on a CPU
  safeguards: true          # the draw rules, the finisher and tablebases
  finisher: builtin         # builtin, stockfish or off
  stockfish_path: ""        # "" looks on the PATH
  syzygy_path: ""           # "" uses the tables from `oneply pull syzygy`, if any
  book: ""                  # a Polyglot opening book
  variety: 20               # thousandths of win probability that an opening move may give up
  profile: ""               # play in the style of a file from `oneply profile --output`
  limit_strength: true      # apply uci_elo
  uci_elo:                  # play weaker, from 800 up; blank is full strength
  chess960: false           # also accept Chess960 challenges
