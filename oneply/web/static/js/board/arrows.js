// Draws arrows, with optional labels, over the board.

import { createSvgElement, getElement } from "../dom.js";
import { getCoordinates } from "./geometry.js";

const TAIL_OFFSET = 0.3; // In squares, as is every length here.
const LABEL_HEIGHT = 0.3;
const LABEL_WIDTH = 0.62;

/** Each arrow is `{from, to, weight, label, tone}`, with `weight` from 0 to 1. The first is on top. */
export function drawArrows(arrows, isFlipped) {
  const getCenter = (square) => getCoordinates(square, isFlipped).map((value) => value + 0.5);
  const shapes = [];
  const labels = [];
  const labelCounts = new Map();
  for (const arrow of arrows) {
    shapes.unshift(createShape(arrow, getCenter(arrow.from), getCenter(arrow.to)));
    const labelIndex = labelCounts.get(arrow.to) ?? 0;
    if (!arrow.label || labelIndex > 2) continue;
    labelCounts.set(arrow.to, labelIndex + 1);
    labels.push(createLabel(arrow, getCenter(arrow.to), labelIndex));
  }
  getElement("arrows").replaceChildren(...shapes, ...labels);
}

function createShape({ weight, tone }, [startX, startY], [endX, endY]) {
  const length = Math.hypot(endX - startX, endY - startY);
  const degrees = (Math.atan2(endY - startY, endX - startX) * 180) / Math.PI;
  const shaft = 0.014 + 0.066 * weight;
  const head = 0.06 + 0.15 * weight;
  const neck = length - 1.6 * head;
  const path = `M${TAIL_OFFSET} ${-shaft}H${neck}V${-head}L${length} 0L${neck} ${head}V${shaft}H${TAIL_OFFSET}Z`;
  return createSvgElement(
    "g",
    { class: tone, opacity: 0.24 + 0.6 * weight },
    createSvgElement("path", { d: path, transform: `translate(${startX} ${startY}) rotate(${degrees})` }),
  );
}

function createLabel({ label, tone }, [x, y], index) {
  const centerY = y - 0.32 + index * (LABEL_HEIGHT + 0.02);
  const centerX = x + 0.16;
  const box = { x: centerX - LABEL_WIDTH / 2, y: centerY - LABEL_HEIGHT / 2, rx: LABEL_HEIGHT / 2 };
  return createSvgElement(
    "g",
    { class: tone },
    createSvgElement("rect", { ...box, width: LABEL_WIDTH, height: LABEL_HEIGHT }),
    // Browsers round the metrics of a font that is smaller than a pixel.
    createSvgElement("text", { transform: `translate(${centerX} ${centerY}) scale(0.01)` }, label),
  );
}
