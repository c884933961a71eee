// The part of the panel that playing and analysing share: moves, navigation, graph and ranking.

import { showEvaluationBar } from "../board/board.js";
import { createElement, getElement, setEnabled, updateProperties } from "../dom.js";
import { createGraph } from "./graph.js";
import { drawMoveList } from "./move-list.js";
import { clearRanking, showRanking, suspendRanking } from "./ranking.js";

const MIN_GRAPH_PLY_COUNT = 10;
const thinkingSwitch = getElement("thinking");
const navigationButtons = getElement("navigation").querySelectorAll("button");
let scene = null;

/**
 * `line` leads to `position`. `name` is the key under which the switch is stored.
 * See `drawMoveList` for `moves`, `variation`, `cursor` and `onSelect`.
 */
export function showExplorer(nextScene) {
  scene = { variation: null, comment: "", ...nextScene };
  const { name, moves, cursor, position, comment } = scene;
  const isThinking = (localStorage.getItem(`thinking-${name}`) ?? String(name === "analyse")) === "true";
  updateProperties(thinkingSwitch, { checked: isThinking });
  for (const id of ["ranking-column", "best-line"]) updateProperties(getElement(id), { hidden: !isThinking });
  const hasGraph = isThinking && (name === "play" || moves.length > 0);
  updateProperties(getElement("evaluation-graph"), { hidden: !hasGraph });
  updateProperties(getElement("comment"), { textContent: comment, hidden: !comment });
  for (const button of navigationButtons) {
    setEnabled(button, getTargetPlyCount(button.dataset.key) !== cursor.plyCount);
  }
  if (hasGraph) drawEvaluationGraph();
  if (!isThinking || !position.legal_moves.length) clearRanking();
  else if (scene.isEngineBusy) suspendRanking(); // Analysis would compete with the reply for the CPU.
  else showRanking(scene.line, position);
  if (!isThinking) showEvaluationBar(null);
  else if (position.termination) {
    showEvaluationBar(position.check && !position.legal_moves.length ? Number(position.turn === "black") : 0.5);
  }
  drawMoveList({ ...scene, showsSources: isThinking });
}

export function clearExplorer() {
  scene = null;
  clearRanking();
  showEvaluationBar(null);
}

function drawEvaluationGraph() {
  const { moves, cursor, variation, onSelect } = scene;
  const width = Math.max(moves.length, MIN_GRAPH_PLY_COUNT);
  const points = moves
    .map((move, index) => ({ x: (index + 1) / width, y: move.white_value, marker: move.judgement }))
    .filter((point) => point.y != null);
  const plyCount = cursor.isInVariation ? variation.start : cursor.plyCount;
  const label = "White’s win probability after each move";
  const graph = createGraph({ points, label, baseline: 0.5, cursor: plyCount / width });
  graph.addEventListener("click", (event) => {
    const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(graph.getScreenCTM().inverse());
    onSelect({ plyCount: Math.min(Math.max(Math.round(x * width), 0), moves.length), isInVariation: false });
  });
  getElement("evaluation-graph").replaceChildren(createElement("figcaption", {}, label), graph);
}

function getTargetPlyCount(key) {
  const { moves, variation, cursor } = scene;
  const last = cursor.isInVariation || !moves.length ? (variation?.start ?? 0) + (variation?.moves.length ?? 0) : moves.length;
  const targets = { Home: 0, ArrowLeft: Math.max(cursor.plyCount - 1, 0), ArrowRight: Math.min(cursor.plyCount + 1, last), End: last };
  return targets[key];
}

function stepByKey(key) {
  const { moves, variation, cursor, onSelect } = scene;
  const plyCount = getTargetPlyCount(key);
  const isInVariation = (cursor.isInVariation || !moves.length) && plyCount > variation?.start;
  onSelect({ plyCount, isInVariation });
}

for (const button of navigationButtons) {
  button.addEventListener("click", () => scene && stepByKey(button.dataset.key));
}

addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("select, #move-text:not(:placeholder-shown)");
  const hasModifier = event.altKey || event.ctrlKey || event.metaKey;
  if (!scene || event.defaultPrevented || isTyping || hasModifier || event.target.closest("dialog")) return;
  if (getTargetPlyCount(event.key) === undefined) return;
  event.preventDefault();
  stepByKey(event.key);
});

thinkingSwitch.addEventListener("change", () => {
  if (!scene) return;
  localStorage.setItem(`thinking-${scene.name}`, thinkingSwitch.checked);
  showExplorer(scene);
});
