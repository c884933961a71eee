// The game against the engine. The server owns it, and publishes each change to every tab.

import { buildLine, RequestSlot, requestJson } from "../api.js";
import { showBoard } from "../board/board.js";
import { getElement, handleClick, setEnabled } from "../dom.js";
import { capitalize, formatNumberedMove, formatSpokenMove } from "../format.js";
import { announceText, showStatus } from "../messages.js";
import { showExplorer } from "../panel/explorer.js";
import { createNewGameDialog } from "./new-game.js";

export class PlayView {
  #game = null;
  #receivedAt = 0;
  #earlierPlyCount = null; // Null while the current position is shown.
  #positionSlot = new RequestSlot();

  constructor(config, views) {
    const openNewGameDialog = createNewGameDialog(config);
    handleClick("open-new-game", () => openNewGameDialog(this.#game.options));
    handleClick("take-back", () => requestJson("/api/game/takeback", {}));
    handleClick("resign", () => requestJson("/api/game/resign", {}));
    handleClick("review-game", async () => {
      const pgn = await (await fetch(getElement("download").href)).blob();
      await views.get("analyse").importGames(pgn, this.#game.user_color);
      location.hash = "analyse";
    });
  }

  updateState(game) {
    this.#game = game;
    this.#receivedAt = performance.now();
    this.#earlierPlyCount = null;
    if (!this.isActive) return;
    this.render();
    const move = game.moves.at(-1);
    if (isUserTurn(game) || game.outcome || game.engine_error) {
      const moveText = move ? `${capitalize(move.color)}: ${formatSpokenMove(move.san)}. ` : "";
      announceText(`${moveText}${describeStatus(game)}.`);
    }
  }

  async render() {
    const game = this.#game;
    if (!game) return;
    const plyCount = this.#earlierPlyCount ?? game.moves.length;
    const isCurrent = plyCount === game.moves.length;
    const line = buildLine(game, game.moves.slice(0, plyCount));
    const signal = this.#positionSlot.renewSignal();
    const position = isCurrent ? game.position : await requestJson("/api/position", line, signal);
    if (!this.isActive) return;
    const sendMove = (move) => requestJson("/api/game/move", { uci: move.uci, revision: game.revision });
    showBoard({
      position,
      orientation: game.user_color,
      players: { white: this.#describePlayer("white"), black: this.#describePlayer("black") },
      onMove: isCurrent && isUserTurn(game) ? sendMove : null,
    });
    if (isCurrent) showStatus(describeStatus(game), describeDetail(game));
    else showStatus("Earlier position", "Go to the last position to continue.");
    setEnabled(getElement("take-back"), game.can_take_back);
    setEnabled(getElement("resign"), !game.outcome);
    setEnabled(getElement("review-game"), game.moves.length > 0);
    showExplorer({
      name: "play",
      moves: game.moves,
      cursor: { plyCount, isInVariation: false },
      line,
      position,
      isEngineBusy: isCurrent && !game.outcome && !isUserTurn(game),
      onSelect: (cursor) => this.#showPosition(cursor.plyCount),
    });
  }

  #showPosition(plyCount) {
    const move = this.#game.moves[plyCount - 1];
    announceText(move ? formatSpokenMove(move.san) : "Starting position");
    this.#earlierPlyCount = plyCount;
    this.render();
  }

  #describePlayer(color) {
    const game = this.#game;
    const isUser = color === game.user_color;
    return {
      name: isUser ? "You" : "Oneply",
      detail: isUser ? "" : game.model_name,
      seconds: game.clocks[color],
      runningSince: game.is_clock_running && game.position.turn === color && this.#receivedAt,
    };
  }
}

const isUserTurn = (game) => !game.outcome && game.position.turn === game.user_color;

function describeStatus(game) {
  const { outcome } = game;
  if (game.engine_error) return "Engine error";
  if (outcome) {
    const verdict = outcome.winner === game.user_color ? "You win" : "Oneply wins";
    const cause = outcome.termination === "timeout" ? "on time" : `by ${outcome.termination}`;
    return `${outcome.winner ? verdict : "Draw"} ${cause}`;
  }
  if (!isUserTurn(game)) return "Oneply is thinking";
  return game.position.check ? "Your move: check" : "Your move";
}

function describeDetail(game) {
  if (game.engine_error) return game.engine_error;
  if (game.outcome) return game.outcome.result.replaceAll("1/2", "½").replace("-", "–");
  const reply = game.moves.findLast((move) => move.source);
  if (reply) return `Oneply played ${formatNumberedMove(reply)}`;
  return `You play ${capitalize(game.user_color)}${game.line.chess960 ? " in Chess960" : ""}`;
}
