// Stepping through an imported game or position, with its review and one variation of the user's.

import { buildLine, RequestSlot, requestJson, streamJson } from "../api.js";
import { showBoard } from "../board/board.js";
import { FormDialog } from "../dialog.js";
import { createElement, getElement, handleClick, setEnabled } from "../dom.js";
import { capitalize, formatNumberedMove, formatSpokenMove } from "../format.js";
import { announceText, showError, showStatus } from "../messages.js";
import { showExplorer } from "../panel/explorer.js";

const START_CURSOR = { plyCount: 0, isInVariation: false };

export class AnalyseView {
  // Each tab keeps these in sessionStorage, so that a reload restores them.
  #games = loadValue("games");
  #state = loadValue("state"); // {gameIndex, orientation, cursor, variation}
  #review = null;
  #reviewedGame = null;
  #announcedMoves = null;
  #position = { key: null, value: null };
  #slots = { import: new RequestSlot(), position: new RequestSlot(), review: new RequestSlot() };

  constructor() {
    const textArea = getElement("import-text");
    const fileInput = getElement("import-file");
    const dialog = new FormDialog(getElement("import"), () => this.importGames(new Blob([textArea.value])));
    handleClick("open-import", () => {
      fileInput.value = "";
      dialog.open();
      textArea.select();
    });
    fileInput.addEventListener("change", () => {
      if (fileInput.files.length) dialog.runAction(() => this.importGames(fileInput.files[0]));
    });
    getElement("game-select").addEventListener("change", (event) => {
      this.#updateState({ gameIndex: event.target.selectedIndex, cursor: START_CURSOR, variation: null });
    });
    handleClick("leave-variation", () => {
      const cursor = { plyCount: this.#state.variation.start, isInVariation: false };
      this.#updateState({ cursor, variation: null });
    });
    addEventListener("paste", (event) => {
      const text = event.clipboardData.getData("text");
      if (this.isActive && text && !event.target.closest("dialog, input")) this.importGames(new Blob([text]));
    });
  }

  async importGames(blob, orientation = "white") {
    const { games, errors } = await requestJson("/api/parse", blob, this.#slots.import.renewSignal());
    if (errors.length) showError(errors[0] + (errors.length > 1 ? ` (and ${errors.length - 1} more errors)` : ""));
    this.#games = games;
    storeValue("games", games);
    this.#updateState({ gameIndex: 0, orientation, cursor: START_CURSOR, variation: null });
  }

  async render() {
    if (!this.isActive) return;
    if (!this.#games) return this.importGames(new Blob()); // Empty input is the starting position.
    const { gameIndex, orientation, cursor, variation } = this.#state;
    const game = this.#games[gameIndex];
    if (game !== this.#reviewedGame) this.#startReview(game);
    const moves = game.moves.map((move, index) => ({ ...move, ...this.#review?.moves[index] }));
    const branch = cursor.isInVariation ? [...moves.slice(0, variation.start), ...variation.moves] : moves;
    const line = buildLine(game, branch.slice(0, cursor.plyCount));
    const position = await this.#fetchPosition(line);
    if (!this.isActive) return;
    const lastMove = branch[cursor.plyCount - 1];
    const players = Object.fromEntries(
      ["White", "Black"].map((tag) => [tag.toLowerCase(), { name: game.tags[tag], detail: game.tags[`${tag}Elo`] }]),
    );
    showBoard({ position, orientation, players, onMove: (move) => this.#tryMove(move) });
    const [title, detail] = describePosition(position, lastMove, game);
    showStatus(title, detail);
    if (line.moves.join() !== this.#announcedMoves) {
      announceText(lastMove ? `${formatSpokenMove(lastMove.san)}. ${lastMove.judgement ?? ""} ${detail}` : title);
      this.#announcedMoves = line.moves.join();
    }
    setEnabled(getElement("leave-variation"), variation !== null);
    drawReviewSummary(this.#review, game);
    showExplorer({
      name: "analyse",
      moves,
      variation,
      cursor,
      line,
      position,
      comment: (lastMove ?? game).comment,
      onSelect: (target) => this.#updateState({ cursor: target }),
    });
  }

  #updateState(changes) {
    this.#state = { ...this.#state, ...changes };
    storeValue("state", this.#state);
    this.render();
  }

  async #fetchPosition(line) {
    const key = JSON.stringify(line);
    const signal = this.#slots.position.renewSignal();
    if (key !== this.#position.key) this.#position = { key, value: await requestJson("/api/position", line, signal) };
    return this.#position.value;
  }

  #tryMove({ uci, san, number, color }) {
    const { gameIndex, cursor, variation } = this.#state;
    const { plyCount, isInVariation } = cursor;
    if (!isInVariation && this.#games[gameIndex].moves[plyCount]?.uci === uci) {
      return this.#updateState({ cursor: { plyCount: plyCount + 1, isInVariation } });
    }
    const start = isInVariation ? variation.start : plyCount;
    const earlierMoves = isInVariation ? variation.moves.slice(0, plyCount - start) : [];
    this.#updateState({
      variation: { start, moves: [...earlierMoves, { uci, san, number, color }] },
      cursor: { plyCount: plyCount + 1, isInVariation: true },
    });
  }

  async #startReview(game) {
    this.#reviewedGame = game;
    this.#review = null;
    const signal = this.#slots.review.renewSignal();
    const select = getElement("game-select");
    select.replaceChildren(...this.#games.map((entry, index) => new Option(`${index + 1}. ${formatTitle(entry)}`)));
    Object.assign(select, { selectedIndex: this.#state.gameIndex, hidden: this.#games.length < 2 });
    if (!game.moves.length) return;
    for await (const review of streamJson("/api/review", buildLine(game, game.moves), signal)) {
      signal.throwIfAborted();
      this.#review = review;
      this.render();
    }
  }
}

function formatTitle({ tags, line }) {
  const names = (tags.White || tags.Black) && `${tags.White ?? "?"} – ${tags.Black ?? "?"}`;
  return [names, tags.Result, tags.Event].filter(Boolean).join(", ") || line.fen;
}

function describePosition(position, lastMove, game) {
  const turn = position.termination ? `Game over by ${position.termination}` : `${capitalize(position.turn)} to move`;
  if (!lastMove) return [turn, [game.tags.Event, game.tags.Date, game.tags.Result].filter(Boolean).join(" · ")];
  if (!lastMove.judgement) return [formatNumberedMove(lastMove), turn];
  return [formatNumberedMove(lastMove), `${capitalize(lastMove.judgement)}. ${lastMove.best_san} was better.`];
}

function drawReviewSummary(review, game) {
  const progress = getElement("review-progress");
  progress.hidden = !game.moves.length || Boolean(review?.is_complete);
  progress.value = Object.keys(review?.moves ?? {}).length / (game.moves.length || 1);
  const table = getElement("review-summary");
  table.hidden = !game.moves.length;
  const createRow = (color) => {
    const side = review?.sides[color] ?? {};
    return createElement(
      "tr",
      {},
      createElement("th", { scope: "row" }, capitalize(color)),
      createElement("td", {}, side.accuracy == null ? "–" : `${side.accuracy.toFixed(1)}%`),
      ...["inaccuracy", "mistake", "blunder"].map((name) =>
        createElement("td", { class: side[name] ? name : null }, side[name] ?? "–"),
      ),
    );
  };
  table.tBodies[0].replaceChildren(createRow("white"), createRow("black"));
}

function loadValue(key) {
  return JSON.parse(sessionStorage.getItem(`analyse-${key}`));
}

function storeValue(key, value) {
  try {
    sessionStorage.setItem(`analyse-${key}`, JSON.stringify(value));
  } catch {
    sessionStorage.clear(); // Above the quota, a reload must not restore older games.
  }
}
