// Text for numbers, moves and pieces.

export const PIECE_NAMES = { p: "pawn", n: "knight", b: "bishop", r: "rook", q: "queen", k: "king" };
export const TENTHS_THRESHOLD_SECONDS = 10;

export const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const formatPercent = (fraction, digits = 0) => `${(100 * fraction).toFixed(digits)}%`;

export function formatClock(seconds) {
  const minutes = Math.floor(seconds / 60);
  const clock = `${minutes}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
  return seconds < TENTHS_THRESHOLD_SECONDS ? `${clock}.${Math.floor((seconds % 1) * 10)}` : clock;
}

export const formatNumberedMove = (move) =>
  `${move.number}${move.color === "white" ? "." : "…"} ${move.san}`;

/** SAN as words, for screen readers. */
export function formatSpokenMove(san) {
  const words = { "O-O-O": "castles long", "O-O": "castles short", x: "takes", "=": "promotes to", "+": "check", "#": "checkmate" };
  const convertToken = (token) => ` ${words[token] ?? PIECE_NAMES[token.toLowerCase()]} `;
  return san.replace(/O-O-O|O-O|[NBRQKx=+#]/g, convertToken).replace(/ +/g, " ").trim();
}
