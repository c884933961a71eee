# Release 0.3.0's config.yaml with every key changed from its default.
data_dir: records
log_level: debug
lichess:
  url: http://127.0.0.1:9663/
  concurrency: 3
matchmaking:
  enabled: false
  rated: false
  clocks: [1+0, 0.5+1]
  rating_range: 150
challenges:
  speeds: [bullet, rapid]
  modes: [casual]
  opponents: [human]
  from_position: false
  min_rating: 1000
  max_rating: 2500
  allow: [Ann, Bob]
  block: Eve, Mallory
  slots_for_humans: 3
game:
  greeting: "Hello {there}"
  accept_draw_below: 0.4
  offer_draw_after: 12
  resign_below: 0.02
  takebacks: casual
  abort_after: 45
  move_overhead_ms: 500
engine:
  model: 9M
  device: cpu
  precision: fp32
  threads: 2
  leela_mode: policy
  safeguards: false
  finisher: off
  stockfish_path: stockfish
  syzygy_path: tables
  book: book.bin
  variety: 5
