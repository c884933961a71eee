// A line graph for evaluations and ratings. Coordinates are fractions, with y upwards.

import { createSvgElement } from "../dom.js";

const MARGIN = 0.06;

/** `points` are `{x, y, marker}`; `marker` is a class name. The area is filled to `baseline`. */
export function createGraph({ points, label, baseline = null, cursor = null }) {
  const scaleY = (y) => 1 - MARGIN - y * (1 - 2 * MARGIN);
  const createPath = (className, d) => createSvgElement("path", { class: className, d });
  const curve = `M${points.map(({ x, y }) => `${x} ${scaleY(y)}`).join("L")}`;
  const areaY = baseline === null ? 1 : scaleY(baseline);
  return createSvgElement(
    "svg",
    { viewBox: "-0.012 0 1.024 1", preserveAspectRatio: "none", role: "img", "aria-label": label },
    baseline !== null && createPath("axis", `M0 ${areaY}H1`),
    points.length > 0 && createPath("area", `${curve}V${areaY}H${points[0].x}Z`),
    points.length > 0 && createPath("curve", curve),
    cursor !== null && createPath("cursor", `M${cursor} 0V1`),
    ...points
      .filter((point) => point.marker)
      .map(({ x, y, marker }) => createPath(`marker ${marker}`, `M${x} ${scaleY(y)}h0`)),
  );
}
