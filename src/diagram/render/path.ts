import type { Point } from "./layout.ts";

const CORNER = 8;

/** An SVG path through the points, with rounded corners. */
export function pathOf(points: Point[]): string {
  const distinct = points.filter(([x, y], i) => x !== points[i - 1]?.[0] || y !== points[i - 1]?.[1]);
  const path = distinct.map((point, index) => {
    const [before, after] = [distinct[index - 1], distinct[index + 1]];
    if (!before || !after) return `${before ? "L" : "M"}${point}`;
    return `L${toward(point, before)}Q${point} ${toward(point, after)}`;
  });
  return path.join("");
}

/** Where a rounded corner at `from` meets the straight line to `to`. */
function toward([x, y]: Point, [toX, toY]: Point): Point {
  const step = (distance: number) => Math.sign(distance) * Math.min(CORNER, Math.abs(distance) / 2);
  return [x + step(toX - x), y + step(toY - y)];
}
