// Every legal move's win probability, as a ranked list and as arrows on the board.

import { RequestSlot, requestJson } from "../api.js";
import { playMove, showArrows, showEvaluationBar } from "../board/board.js";
import { createElement, getElement } from "../dom.js";
import { capitalize, formatPercent, formatSpokenMove } from "../format.js";

const LABELLED_MOVE_COUNT = 3;
const LOSS_SCALE = 0.04; // A move that loses this much win probability has 1/e of the weight.
const list = getElement("ranking");
const requestSlot = new RequestSlot();
let shownKey = null;

/** Keep the outdated list, and the focus in it, until the next ranking replaces it. */
export function suspendRanking() {
  requestSlot.abort();
  shownKey = null;
  list.ariaBusy = "true";
  showArrows();
}

export function clearRanking() {
  suspendRanking();
  list.replaceChildren();
  list.ariaBusy = "false";
  getElement("best-line").textContent = "";
}

export async function showRanking(line, position) {
  const key = JSON.stringify(line);
  if (key === shownKey) return;
  suspendRanking();
  shownKey = key;
  const evaluation = await requestJson("/api/evaluation", line, requestSlot.renewSignal()).catch((error) => {
    if (error.name !== "AbortError") clearRanking();
    throw error;
  });
  const { moves } = evaluation;
  const hadFocus = list.contains(document.activeElement);
  getElement("ranking-title").textContent = `${capitalize(position.turn)}’s chances`;
  getElement("best-line").textContent = `Best line: ${evaluation.line}`;
  list.replaceChildren(...moves.map((move) => createItem(move, moves)));
  list.firstChild.firstChild.tabIndex = 0;
  list.scrollTop = 0;
  list.ariaBusy = "false";
  if (hadFocus) list.firstChild.firstChild.focus();
  showEvaluationBar(position.turn === "white" ? moves[0].value : 1 - moves[0].value);
  showMoveArrows(moves);
}

function createItem(move, moves) {
  // Until the next ranking arrives, the list describes the previous position.
  const ifCurrent = (action) => () => list.ariaBusy === "false" && action();
  const highlightMove = ifCurrent(() => showMoveArrows(moves, move));
  const removeHighlight = ifCurrent(() => showMoveArrows(moves));
  const button = createElement(
    "button",
    {
      tabindex: -1,
      "aria-label": `${formatSpokenMove(move.san)}, ${formatValue(move, 1)}`,
      click: ifCurrent(() => playMove(move)),
      pointermove: highlightMove,
      focus: highlightMove,
      pointerleave: removeHighlight,
      blur: removeHighlight,
    },
    createElement("b", {}, move.san),
    createElement("span", {}, formatValue(move, 1)),
  );
  button.style.setProperty("--value", formatPercent(move.value, 1));
  return createElement("li", {}, button);
}

const formatValue = (move, digits) => (move.mate ? `#${move.mate}` : formatPercent(move.value, digits));

function showMoveArrows(moves, highlighted = null) {
  showArrows((selected) => {
    const shown = highlighted ? [highlighted] : moves.filter((move) => !selected || move.from === selected);
    return shown.map((move, index) => ({
      from: move.from,
      to: move.to,
      // The rank counts too, or a position with many equal moves would be covered in arrows.
      weight: Math.exp((move.value - shown[0].value) / LOSS_SCALE) * 0.7 ** index,
      label: (selected || index < LABELLED_MOVE_COUNT) && formatValue(move, 0),
    }));
  });
}

list.addEventListener("keydown", (event) => {
  const item = event.target.closest("li");
  const sibling = { ArrowDown: item?.nextSibling, ArrowUp: item?.previousSibling }[event.key];
  if (!sibling) return;
  event.preventDefault();
  sibling.firstChild.focus();
});
