// The running bot, read-only: its games, clocks, evaluations and rating curves.

import { EMPTY_POSITION, showBoard, showEvaluationBar } from "../board/board.js";
import { createElement, getElement, replaceChildren, setEnabled } from "../dom.js";
import { capitalize, formatClock, formatPercent } from "../format.js";
import { showStatus } from "../messages.js";
import { createGraph } from "../panel/graph.js";

export class DashboardView {
  #state = { status: null, error: null, positions: {}, ratings: {} };
  #receivedAt = 0;
  #selectedId = null;
  #drawnRatings = null;

  constructor() {
    // The buttons are replaced several times a second, so a `click` could lose its target.
    for (const type of ["pointerdown", "click"]) {
      getElement("bot-games").addEventListener(type, (event) => {
        this.#selectedId = event.target.closest("button")?.dataset.id ?? this.#selectedId;
        this.render();
      });
    }
  }

  updateState(state) {
    this.#state = state;
    this.#receivedAt = performance.now();
    this.render();
  }

  render() {
    const { status, error, positions, ratings } = this.#state;
    const games = status?.games ?? [];
    const game = games.find(({ id }) => id === this.#selectedId) ?? games[0];
    this.#selectedId = game?.id;
    if (status) showStatus(`${status.account} is ${describeActivity(status)}`, describeResults(status));
    else showStatus("Waiting for the bot", error ?? "");
    const position = positions[game?.id] ?? EMPTY_POSITION;
    showBoard({ position, orientation: game?.color, players: game && this.#describePlayers(game, position) });
    const value = game?.win_probability;
    showEvaluationBar(value == null || game.color === "white" ? value : 1 - value);
    const link = getElement("game-link");
    setEnabled(link, Boolean(game));
    if (/^https?:/.test(game?.url)) link.href = game.url;
    else link.removeAttribute("href");
    drawGameList(games, game);
    if (JSON.stringify(ratings) !== this.#drawnRatings) drawRatingCurves(ratings);
    this.#drawnRatings = JSON.stringify(ratings);
  }

  #describePlayers(game, position) {
    const { status } = this.#state;
    const describePlayer = (color) => ({
      name: color === game.color ? status.account : game.opponent,
      detail: color === game.color ? describeEvaluation(game) : (game.opponent_rating ?? ""),
      seconds: game[`${color}_seconds`],
      runningSince: game.ply_count >= 2 && position.turn === color && this.#receivedAt,
    });
    return { white: describePlayer("white"), black: describePlayer("black") };
  }
}

function describeActivity(status) {
  if (!status.online) return "offline";
  if (status.stopping) return "stopping";
  return status.paused ? "paused" : "online";
}

function describeResults({ today }) {
  const change = `${today.rating_diff < 0 ? "−" : "+"}${Math.abs(today.rating_diff)}`;
  return `Today: ${today.wins} won, ${today.draws} drawn, ${today.losses} lost, rating ${change}`;
}

function describeEvaluation({ win_probability: value, source }) {
  return value == null ? "" : `${formatPercent(value)} to win · ${source}`;
}

function drawGameList(games, selectedGame) {
  const createItem = (game) => {
    const clocks = [game.white_seconds, game.black_seconds].filter((seconds) => seconds != null);
    const details = [game.clock, game.rated ? "rated" : "casual", game.speed, `as ${capitalize(game.color)}`];
    const button = createElement(
      "button",
      { "data-id": game.id, "aria-current": game === selectedGame },
      createElement("bdi", {}, game.opponent_rating ? `${game.opponent} (${game.opponent_rating})` : game.opponent),
      createElement("b", {}, game.win_probability == null ? "–" : formatPercent(game.win_probability)),
      createElement("span", { class: "muted" }, details.filter(Boolean).join(" ")),
      createElement("span", { class: "muted" }, clocks.map(formatClock).join(" · ")),
    );
    return createElement("li", {}, button);
  };
  const placeholder = createElement("li", { class: "muted" }, "No game is in progress.");
  replaceChildren(getElement("bot-games"), games.length ? games.map(createItem) : [placeholder]);
}

function drawRatingCurves(ratings) {
  const figures = Object.entries(ratings).map(([category, curve]) => {
    const { ratings: values, min_rating: min, max_rating: max } = curve;
    const points = values.map((value, index) => ({
      x: index / (values.length - 1),
      y: max === min ? 0.5 : (value - min) / (max - min),
    }));
    const title = `${capitalize(category)}, ${curve.game_count} rated ${curve.game_count === 1 ? "game" : "games"}`;
    const current = `${values.at(-1)}${curve.is_provisional ? " (provisional)" : ""}`;
    return createElement(
      "figure",
      { class: "graph" },
      createElement("figcaption", {}, title, createElement("b", {}, current)),
      createGraph({ points, label: `${category} rating, from ${values[0]} to ${values.at(-1)}` }),
      createElement(
        "p",
        { class: "muted" },
        createElement("span", {}, `Since ${new Date(curve.start_time).toLocaleDateString()}`),
        createElement("span", {}, `Range ${min}–${max}`),
      ),
    );
  });
  const placeholder = createElement("p", { class: "muted" }, "The curve starts with the first rated game.");
  getElement("rating-curves").replaceChildren(...(figures.length ? figures : [placeholder]));
}
