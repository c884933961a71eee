// Draws the squares, pieces and highlights of a position from the server.

import { createElement, getElement, replaceChildren, updateProperties } from "../dom.js";
import { PIECE_NAMES } from "../format.js";
import { getCoordinates, getSquareAt } from "./geometry.js";

const SLIDE_DURATION_MS = 110;
const INDICES = [0, 1, 2, 3, 4, 5, 6, 7];
const board = getElement("board");
const cells = new Map();
let drawn = { isFlipped: null, position: null };

export const getCell = (square) => cells.get(square);

export const getPieceUrl = ({ color, letter }) => `/pieces/${color}-${letter}.svg`;

/** `moves` are those that the user may play, and `selected` is a square or null. */
export function drawGrid({ position, isFlipped, moves, selected }) {
  if (isFlipped !== drawn.isFlipped) createCells(isFlipped);
  const origins = new Set(moves.map((move) => move.from));
  const targets = new Set(moves.filter((move) => move.from === selected).flatMap((move) => move.targets));
  for (const [square, cell] of cells) {
    const piece = position.pieces[square];
    drawPiece(cell, piece);
    cell.classList.toggle("movable", origins.has(square));
    cell.classList.toggle("target", targets.has(square));
    cell.classList.toggle("check", position.check === square);
    cell.classList.toggle("last-move", position.last_move.includes(square));
    const ariaLabel = [
      square,
      piece && `${piece.color} ${PIECE_NAMES[piece.letter]}`,
      position.check === square && "in check",
      targets.has(square) && "legal move",
    ].filter(Boolean).join(", ");
    updateProperties(cell, { ariaLabel, ariaSelected: String(square === selected) });
  }
  const previous = drawn.position;
  drawn = { isFlipped, position };
  if (previous && previous.fen !== position.fen) slideLastMove(previous, position, isFlipped);
}

function createCells(isFlipped) {
  const createCell = (column, row) => {
    const square = getSquareAt(column, row, isFlipped);
    const cell = createElement(
      "div",
      {
        role: "gridcell",
        class: (column + row) % 2 ? "square dark" : "square",
        tabindex: column === 4 && row === 6 ? 0 : -1,
        "data-id": square,
      },
      column === 0 && createElement("span", { class: "coordinate rank", "aria-hidden": true }, square[1]),
      row === 7 && createElement("span", { class: "coordinate file", "aria-hidden": true }, square[0]),
    );
    cells.set(square, cell);
    return cell;
  };
  const createRow = (row) =>
    createElement("div", { role: "row" }, ...INDICES.map((column) => createCell(column, row)));
  replaceChildren(board, INDICES.map(createRow));
}

function drawPiece(cell, piece) {
  const image = cell.querySelector(".piece");
  const url = piece && getPieceUrl(piece);
  if (image?.getAttribute("src") === url) return;
  image?.remove();
  if (url) cell.append(createElement("img", { class: "piece", src: url, alt: "" }));
}

function slideLastMove(previous, position, isFlipped) {
  const [origin, target] = position.last_move;
  const isUserMove = board.dataset.droppedOn === target;
  delete board.dataset.droppedOn;
  if (!previous.pieces[origin] || isUserMove || matchMedia("(prefers-reduced-motion)").matches) return;
  const [start, end] = [origin, target].map((square) => getCoordinates(square, isFlipped));
  const translate = `${100 * (start[0] - end[0])}% ${100 * (start[1] - end[1])}%`;
  cells.get(target).querySelector(".piece")?.animate(
    [{ translate, zIndex: 3 }, { translate: "0 0", zIndex: 3 }],
    { duration: SLIDE_DURATION_MS, easing: "ease-out" },
  );
}
