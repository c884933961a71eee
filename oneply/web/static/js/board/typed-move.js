// Matches typed text against the server's legal moves, in SAN or UCI notation.

const normalizeMove = (text) => text.replaceAll("0", "O").replace(/[\s\-x:=+#!?]/g, "");

/** The moves that `text` can mean. Letter case matters only between `bxc3` and `Bxc3`. */
export function findTypedMoves(text, moves) {
  const typed = normalizeMove(text);
  const exactMatches = moves.filter((move) => normalizeMove(move.san) === typed);
  if (exactMatches.length) return exactMatches;
  return moves.filter((move) => {
    const san = normalizeMove(move.san);
    const spellings = [san, move.uci, ...move.targets.map((target) => move.from + target)];
    if (/^[NBRQK]/.test(san)) spellings.push(san[0] + move.uci);
    if (move.promotion) spellings.push(san.slice(0, -1));
    return spellings.some((spelling) => spelling.toLowerCase() === typed.toLowerCase());
  });
}
