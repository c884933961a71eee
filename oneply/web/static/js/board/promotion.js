// The dialog that chooses among moves with the same origin and target.

import { createElement, getElement } from "../dom.js";
import { capitalize, PIECE_NAMES } from "../format.js";
import { getPieceUrl } from "./grid.js";

const dialog = getElement("promotion");

export function openPromotionDialog(moves, onChoice) {
  const createButton = (move) => {
    const src = getPieceUrl({ color: move.color, letter: move.promotion });
    const click = () => {
      dialog.close();
      onChoice(move);
    };
    const alt = capitalize(PIECE_NAMES[move.promotion]);
    return createElement("button", { click }, createElement("img", { src, alt }));
  };
  dialog.querySelector("div").replaceChildren(...moves.map(createButton));
  dialog.showModal();
}

// The backdrop cancels. With closedby="any", so would the `pointerup` that opened the dialog.
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());

export const closePromotionDialog = () => dialog.close();
