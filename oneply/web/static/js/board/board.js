// The one board that every view shows. It plays only the legal moves that the server listed.

import { getElement, handleClick } from "../dom.js";
import { hideError, showError } from "../messages.js";
import { drawArrows } from "./arrows.js";
import { drawGrid } from "./grid.js";
import { listenToBoard } from "./input.js";
import { drawPlayers } from "./players.js";
import { closePromotionDialog, openPromotionDialog } from "./promotion.js";
import { findTypedMoves } from "./typed-move.js";

export const EMPTY_POSITION = { fen: "", pieces: {}, last_move: [], legal_moves: [] };

let scene = { position: EMPTY_POSITION, orientation: "white", players: {}, onMove: null };
let isReversed = false; // By the Flip button.
let selected = null;
let getArrows = () => [];

const getIsFlipped = () => (scene.orientation === "black") !== isReversed;
const getMoves = () => (scene.onMove ? scene.position.legal_moves : []);

/** `orientation` is the colour at the bottom. Without `onMove`, the board is read-only. */
export function showBoard({ position, orientation = "white", players = {}, onMove = null }) {
  if (position.fen !== scene.position.fen || !onMove) {
    selected = null;
    closePromotionDialog();
  }
  if (orientation !== scene.orientation) isReversed = false;
  scene = { position, orientation, players, onMove };
  drawBoard();
}

/** `getArrowsFor` receives the selected square, or null. */
export function showArrows(getArrowsFor = () => []) {
  getArrows = getArrowsFor;
  drawArrows(getArrows(selected), getIsFlipped());
}

export function showEvaluationBar(whiteValue) {
  const bar = getElement("evaluation-bar");
  bar.hidden = whiteValue == null;
  bar.firstElementChild.style.scale = `1 ${whiteValue ?? 0.5}`;
}

export function playMove(move) {
  hideError();
  selectSquare(null);
  scene.onMove?.(move);
}

function drawBoard() {
  const isFlipped = getIsFlipped();
  getElement("board-frame").classList.toggle("flipped", isFlipped);
  getElement("board").ariaReadOnly = String(!scene.onMove);
  drawGrid({ position: scene.position, isFlipped, moves: getMoves(), selected });
  drawPlayers(scene.players, isFlipped);
  drawArrows(getArrows(selected), isFlipped);
}

function selectSquare(square) {
  selected = getMoves().some((move) => move.from === square) ? square : null;
  drawBoard();
}

/** Return whether a move leads from `origin` to `target`. */
function tryMove(origin, target) {
  const moves = getMoves().filter((move) => move.from === origin && move.targets.includes(target));
  if (moves.length > 1) openPromotionDialog(moves, playMove);
  else if (moves.length) playMove(moves[0]);
  return moves.length > 0;
}

listenToBoard({
  getIsFlipped,
  selectSquare,
  activateSquare: (square) => tryMove(selected, square) || selectSquare(square === selected ? null : square),
  dropPiece: (origin, target) => tryMove(origin, target) || selectSquare(null),
});

handleClick("flip", () => {
  isReversed = !isReversed;
  drawBoard();
});

getElement("move-form").addEventListener("submit", (event) => {
  event.preventDefault();
  const input = getElement("move-text");
  const text = input.value.trim();
  if (!text) return;
  const moves = findTypedMoves(text, getMoves());
  if (moves.length === 1) playMove(moves[0]);
  else if (moves.length && moves.every((move) => move.promotion)) openPromotionDialog(moves, playMove);
  else {
    input.select();
    const problem = moves.length ? "is ambiguous" : "is not a legal move, or does not identify one";
    return showError(scene.onMove ? `“${text.slice(0, 20)}” ${problem}.` : "You cannot move now.");
  }
  input.value = "";
});
