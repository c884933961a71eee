// The quiz: one position at a time, the answer after one attempt, and a score by group.

import { RequestSlot, requestJson } from "../api.js";
import { showArrows, showBoard } from "../board/board.js";
import { createElement, getElement, handleClick, replaceChildren, setEnabled } from "../dom.js";
import { capitalize, formatSpokenMove } from "../format.js";
import { announceText, showStatus } from "../messages.js";

const isUnanswered = (drill) => drill.is_correct === null;

export class DrillsView {
  #index = null;
  #drills = [];
  #requestSlot = new RequestSlot();

  constructor() {
    handleClick("next-drill", () => this.#showDrill((this.#index + 1) % this.#drills.length));
    handleClick("previous-drill", () => this.#showDrill(this.#index - 1));
    handleClick("show-solution", () => this.#submitAttempt(this.#index, null));
    handleClick("reset-drills", async () => {
      await requestJson("/api/drills/reset", {});
      this.#showDrill(0);
    });
  }

  async render() {
    const signal = this.#requestSlot.renewSignal();
    const drills = (this.#drills = await requestJson("/api/drills", null, signal));
    const index = (this.#index ??= Math.max(drills.findIndex(isUnanswered), 0));
    const { position, answer } = await requestJson(`/api/drills/${index}`, null, signal);
    if (!this.isActive) return;
    const onMove = answer ? null : (move) => this.#submitAttempt(index, move.uci);
    showBoard({ position, orientation: position.turn, onMove });
    const entries = answer ? listAnswerEntries(answer) : [];
    showArrows(() => entries.map(({ move, tone }) => ({ from: move.from, to: move.to, weight: 1, tone })));
    drawAnswer(entries, answer?.comment);
    this.#drawScores();
    const { concept, is_test: isTest } = drills[index];
    const detail = `${index + 1} of ${drills.length} · ${isTest ? "Test" : "Study"} · ${concept}`;
    const [title, tone] = describeVerdict(position, answer);
    showStatus(title, detail, tone);
    announceText(answer ? `${title}. The solution is ${formatSpokenMove(answer.solution.san)}.` : `${detail}. ${title}.`);
    setEnabled(getElement("previous-drill"), index > 0);
    setEnabled(getElement("show-solution"), !answer);
  }

  #showDrill(index) {
    this.#index = index;
    this.render();
  }

  async #submitAttempt(index, uci) {
    await requestJson(`/api/drills/${index}`, { uci });
    this.render();
  }

  #drawScores() {
    const createRow = (heading, drills) => {
      const formatScore = (isTest) => {
        const answered = drills.filter((drill) => drill.is_test === isTest && !isUnanswered(drill));
        return answered.length ? `${answered.filter((drill) => drill.is_correct).length} of ${answered.length}` : "–";
      };
      const cells = [formatScore(false), formatScore(true), drills.filter(isUnanswered).length];
      const header = createElement("th", { scope: "row" }, heading);
      return createElement("tr", {}, header, ...cells.map((text) => createElement("td", {}, text)));
    };
    const rows = [...Map.groupBy(this.#drills, (drill) => drill.concept)].map(([concept, drills]) => {
      const attributes = {
        "data-id": concept,
        "aria-current": concept === this.#drills[this.#index].concept,
        click: () => this.#showDrill(this.#drills.indexOf(drills.find(isUnanswered) ?? drills[0])),
      };
      return createRow(createElement("button", attributes, concept), drills);
    });
    replaceChildren(getElement("drill-scores").tBodies[0], [...rows, createRow("Total", this.#drills)]);
  }
}

function describeVerdict(position, answer) {
  if (!answer) return [`Find ${capitalize(position.turn)}’s best move`];
  if (!answer.attempt) return ["Solution shown"];
  return answer.is_correct ? ["Right", "correct"] : ["Wrong", "wrong"];
}

function listAnswerEntries({ solution, line, attempt, played, is_correct: isCorrect }) {
  return [
    { term: "Solution", move: solution, text: line, tone: "correct" },
    { term: "Your move", move: attempt, tone: isCorrect ? "correct" : "wrong" },
    { term: "In the game", move: played, tone: "played" },
  ].filter((entry) => entry.move);
}

function drawAnswer(entries, comment) {
  const children = entries.flatMap(({ term, move, text, tone }) => [
    createElement("dt", {}, term),
    createElement("dd", { class: tone }, createElement("b", {}, text ?? move.san), move.comment),
  ]);
  if (comment) children.push(createElement("dt", {}, "Note"), createElement("dd", {}, comment));
  getElement("drill-answer").replaceChildren(...children);
  getElement("drill-answer").hidden = !children.length;
}
