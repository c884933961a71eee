// Turns drags, clicks and keys on the board into selected and activated squares.

import { getElement } from "../dom.js";
import { getCoordinates, getSquareAt } from "./geometry.js";
import { getCell } from "./grid.js";

const MIN_DRAG_DISTANCE_PX = 5;
const STEPS_BY_KEY = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const board = getElement("board");

export function listenToBoard({ getIsFlipped, selectSquare, activateSquare, dropPiece }) {
  let drag = null;
  let ignoresClick = false;

  function endDrag() {
    drag?.piece.classList.remove("dragged");
    drag?.piece.style.removeProperty("translate");
    drag = null;
  }

  // Without the focus on a square, the arrow keys still step through the game after a click.
  board.addEventListener("mousedown", (event) => {
    event.preventDefault();
    document.activeElement.blur();
  });

  board.addEventListener("pointerdown", (event) => {
    endDrag();
    ignoresClick = false;
    const cell = event.target.closest(".movable");
    if (!cell || event.button !== 0) return;
    drag = { cell, piece: cell.querySelector(".piece"), x: event.clientX, y: event.clientY };
  });

  addEventListener("pointermove", (event) => {
    if (!drag) return;
    if (!drag.isStarted) {
      if (Math.hypot(event.clientX - drag.x, event.clientY - drag.y) < MIN_DRAG_DISTANCE_PX) return;
      drag.isStarted = true;
      drag.piece.classList.add("dragged");
      if (!drag.cell.matches(".target")) selectSquare(drag.cell.dataset.id);
    }
    const { left, top, width } = drag.cell.getBoundingClientRect();
    drag.piece.style.translate = `${event.clientX - left - width / 2}px ${event.clientY - top - width / 2}px`;
  });

  addEventListener("pointerup", (event) => {
    const origin = drag?.isStarted && drag.cell.dataset.id;
    endDrag();
    if (!origin) return;
    const { left, top, width } = board.getBoundingClientRect();
    const [column, row] = [event.clientX - left, event.clientY - top].map((offset) => Math.floor((8 * offset) / width));
    const target = getSquareAt(column, row, getIsFlipped());
    ignoresClick = true;
    if (target === origin) {
      if (getCell(origin).matches(".target")) activateSquare(origin);
      return;
    }
    board.dataset.droppedOn = target;
    dropPiece(origin, target);
  });

  addEventListener("pointercancel", endDrag);

  board.addEventListener("click", (event) => {
    const square = event.target.closest(".square")?.dataset.id;
    if (square && !ignoresClick) activateSquare(square);
    ignoresClick = false;
  });

  board.addEventListener("focusin", (event) => {
    board.querySelector('[tabindex="0"]').tabIndex = -1;
    event.target.tabIndex = 0;
  });

  board.addEventListener("keydown", (event) => {
    const square = event.target.dataset.id;
    const step = STEPS_BY_KEY[event.key];
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (step) {
      const [column, row] = getCoordinates(square, getIsFlipped());
      getCell(getSquareAt(column + step[0], row + step[1], getIsFlipped()))?.focus();
    } else if (event.key === "Enter" || event.key === " ") activateSquare(square);
    else if (event.key === "Escape") selectSquare(null);
    else return;
    event.preventDefault();
  });
}
