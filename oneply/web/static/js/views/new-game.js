// The dialog for the colour, strength, clock and variant of a new game.

import { requestJson } from "../api.js";
import { FormDialog } from "../dialog.js";
import { getElement } from "../dom.js";

const ELO_STEP = 50;

/** Return a function that opens the dialog with the options of the current game. */
export function createNewGameDialog(config) {
  const dialog = new FormDialog(getElement("new-game"), () => {
    const [seconds, increment] = fields.clock.value.split("+").map(Number);
    return requestJson("/api/game/new", {
      color: fields.color.value,
      elo: getElo(),
      seconds,
      increment,
      chess960: fields.variant.value === "chess960",
      fen: fields.fen.value,
    });
  });
  const fields = dialog.form.elements;
  const getElo = () => Math.min(fields.elo.valueAsNumber, config.max_elo);
  const showElo = () => {
    const text = getElo() === config.max_elo ? "Full strength" : `Elo ${getElo()}`;
    getElement("elo-text").value = fields.elo.ariaValueText = text;
  };

  const stepCount = Math.ceil((config.max_elo - config.min_elo) / ELO_STEP);
  Object.assign(fields.elo, { min: config.min_elo, max: config.min_elo + stepCount * ELO_STEP, step: ELO_STEP });
  fields.elo.addEventListener("input", showElo);
  dialog.form.querySelector('[value="chess960"]').disabled = !config.supports_chess960;
  getElement("variant-note").hidden = config.supports_chess960;

  return (options) => {
    fields.color.value = options.color;
    fields.elo.value = options.elo === config.max_elo ? fields.elo.max : options.elo;
    fields.clock.value = `${options.seconds}+${options.increment}`;
    fields.variant.value = options.chess960 ? "chess960" : "standard";
    fields.fen.value = "";
    showElo();
    dialog.open();
  };
}
