// The list of moves, with an optional variation after the move that it replaces.

import { createElement, getElement, updateChildren } from "../dom.js";
import { formatNumberedMove, formatPercent, formatSpokenMove } from "../format.js";

const GLYPHS = { inaccuracy: "?!", mistake: "?", blunder: "??" };
const list = getElement("moves");
let selectCursor = null;

/** `cursor` is `{plyCount, isInVariation}`, and `variation` is `{start, moves}` or null. */
export function drawMoveList({ moves, variation, cursor, showsSources, onSelect }) {
  selectCursor = onSelect;
  const hadFocus = list.contains(document.activeElement);
  const entries = [];
  for (const [index, move] of moves.entries()) {
    if (move.color === "white" || index === 0 || variation?.start === index - 1) {
      entries.push([createNumber, move.number, index]);
    }
    const { number, color, san, judgement } = move;
    const details = showsSources ? { source: move.source, value: move.white_value } : {};
    entries.push([createButton, { number, color, san, judgement, ...details }, index + 1]);
    if (variation?.start === index) entries.push([createVariation, variation]);
  }
  if (variation?.start === moves.length) entries.push([createVariation, variation]);
  updateChildren(list, entries.length ? entries : [[createPlaceholder]]);
  markCurrentMove(cursor, hadFocus);
}

const createNumber = (number) => createElement("span", { class: "number", "aria-hidden": true }, `${number}.`);

const createPlaceholder = () =>
  createElement("p", { class: "muted" }, "No moves yet. Drag a piece, click two squares, or type a move.");

function createButton(move, plyCount, isInVariation = false, text = move.san) {
  const words = [`${move.number} ${move.color}`, formatSpokenMove(move.san), move.judgement, move.source];
  return createElement(
    "button",
    {
      class: `${move.color} ${move.judgement ?? ""}`,
      tabindex: -1,
      title: move.value != null && `White: ${formatPercent(move.value)}`,
      "aria-label": words.filter(Boolean).join(", "),
      "data-id": `${isInVariation}-${plyCount}`,
      click: () => selectCursor({ plyCount, isInVariation }),
    },
    createElement("span", {}, text + (GLYPHS[move.judgement] ?? "")),
    move.source && createElement("small", {}, move.source),
  );
}

function createVariation({ start, moves }) {
  const buttons = moves.map((move, index) => {
    const text = index && move.color === "black" ? move.san : formatNumberedMove(move);
    return createButton(move, start + index + 1, true, text);
  });
  return createElement("div", { class: "variation", role: "group", "aria-label": "Variation" }, ...buttons);
}

/** The list is one tab stop: its current move, or else its first. */
function markCurrentMove({ plyCount, isInVariation }, hadFocus) {
  for (const button of list.querySelectorAll('[tabindex="0"]')) {
    Object.assign(button, { tabIndex: -1, ariaCurrent: null });
  }
  const button = list.querySelector(plyCount ? `[data-id="${isInVariation}-${plyCount}"]` : "button");
  if (!button) return;
  Object.assign(button, { tabIndex: 0, ariaCurrent: plyCount ? "true" : null });
  if (hadFocus) button.focus({ preventScroll: true });
  // `scrollIntoView` would also scroll the board off a phone's screen.
  requestAnimationFrame(() => {
    if (button.tabIndex !== 0 || !button.isConnected) return;
    const minScrollTop = button.offsetTop + button.offsetHeight - list.clientHeight;
    list.scrollTop = Math.min(Math.max(list.scrollTop, minScrollTop), button.offsetTop);
  });
}
