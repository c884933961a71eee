// The name and the clock above and below the board. The server decides when time has expired.

import { createElement, getElement, updateChildren, updateProperties } from "../dom.js";
import { capitalize, formatClock, TENTHS_THRESHOLD_SECONDS } from "../format.js";

const TICK_INTERVAL_MS = 100;
let clocks = [];

/** `players` maps each colour to `{name, detail, seconds, runningSince}`, all optional. */
export function drawPlayers(players, isFlipped) {
  const colors = isFlipped ? ["white", "black"] : ["black", "white"];
  clocks = [];
  for (const [index, id] of ["top-player", "bottom-player"].entries()) {
    const color = colors[index];
    const { name = capitalize(color), detail = "", seconds, runningSince } = players[color] ?? {};
    const bar = getElement(id);
    bar.dataset.color = color;
    const entries = [[createText, "name", name], [createText, "muted", detail]];
    updateChildren(bar, seconds == null ? entries : [...entries, [createClock, color]]);
    if (seconds != null) clocks.push({ element: bar.lastElementChild, seconds, runningSince });
  }
  updateClocks();
}

export function stopClocks() {
  clocks = [];
}

const createText = (className, text) => createElement("bdi", { class: className }, text);

const createClock = (color) =>
  createElement("span", { class: "clock", role: "timer", "aria-label": `${capitalize(color)}’s clock` });

function updateClocks() {
  for (const { element, seconds, runningSince } of clocks) {
    const elapsed = runningSince ? (performance.now() - runningSince) / 1000 : 0;
    const remaining = Math.max(seconds - elapsed, 0);
    updateProperties(element, { textContent: formatClock(remaining) });
    element.classList.toggle("running", Boolean(runningSince));
    element.classList.toggle("low", remaining < TENTHS_THRESHOLD_SECONDS);
  }
}

setInterval(updateClocks, TICK_INTERVAL_MS);
