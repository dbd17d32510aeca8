// Geometry of lines, in the layout's coordinates. A point is [x, y]. A strip is {baseline, above, below}: a baseline
// that runs from left to right as seen with the text upright, and the text's height on each side of it.

export const getDistance = ([x1, y1], [x2, y2]) => Math.hypot(x2 - x1, y2 - y1);

/** Coordinates along the chord of a baseline (x), and down from it (y). */
export class Frame {
  constructor(baseline) {
    this.origin = baseline[0];
    const [x, y] = baseline.at(-1);
    this.length = getDistance(this.origin, [x, y]);
    this.angle = Math.atan2(y - this.origin[1], x - this.origin[0]);
  }

  toLocal = ([x, y]) => rotatePoint([x - this.origin[0], y - this.origin[1]], -this.angle);
  toPage = (point) => translatePoints([rotatePoint(point, this.angle)], this.origin)[0];
}

function rotatePoint([x, y], angle) {
  return [x * Math.cos(angle) - y * Math.sin(angle), x * Math.sin(angle) + y * Math.cos(angle)];
}

export const translatePoints = (points, [dx, dy]) => points.map(([x, y]) => [x + dx, y + dy]);

export function getBounds(points) {
  const xs = points.map(([x]) => x);
  const ys = points.map(([, y]) => y);
  return { left: Math.min(...xs), top: Math.min(...ys), right: Math.max(...xs), bottom: Math.max(...ys) };
}

export function computeOutline({ baseline, above, below }) {
  const frame = new Frame(baseline);
  const local = baseline.map(frame.toLocal);
  return [...translatePoints(local, [0, -above]), ...translatePoints(local, [0, below]).reverse()].map(frame.toPage);
}

/** The geometry fields of a line that covers `strip`. */
export const makeGeometry = (strip) => ({ strip, baseline: strip.baseline, polygon: computeOutline(strip) });

/** Empty for a line without geometry. */
export function getOutline(line) {
  if (line.polygon.length >= 3) return line.polygon;
  return line.strip ? computeOutline(line.strip) : [];
}

/** The part of a path before (`side` -1) or after (`side` 1) the position `cut` along `frame`. */
export function clipPath(path, frame, cut, side, isClosed) {
  const local = path.map(frame.toLocal);
  const isInside = ([x]) => side * (x - cut) >= 0;
  const clipped = local.flatMap((point, index) => {
    const next = local[isClosed ? (index + 1) % local.length : index + 1];
    const points = isInside(point) ? [point] : [];
    if (next && isInside(point) !== isInside(next)) {
      points.push([cut, point[1] + ((next[1] - point[1]) * (cut - point[0])) / (next[0] - point[0])]);
    }
    return points;
  });
  return clipped.map(frame.toPage);
}

/** The positions of the handles that `resizeStrip` takes. */
export function getHandles({ baseline, above, below }) {
  const frame = new Frame(baseline);
  const [x, y] = clipPath(baseline, frame, frame.length / 2, 1, false).map(frame.toLocal)[0];
  return {
    start: baseline[0],
    end: baseline.at(-1),
    top: frame.toPage([x, y - above]),
    bottom: frame.toPage([x, y + below]),
  };
}

/** Moves `handle` to `point`. Returns `strip` itself if that would leave less than `minSize`. */
export function resizeStrip(strip, handle, point, minSize) {
  const frame = new Frame(strip.baseline);
  const [x, y] = frame.toLocal(point);
  const offset = y - frame.toLocal(getHandles(strip)[handle])[1];
  if (handle === "top") return { ...strip, above: Math.max(strip.above - offset, minSize) };
  if (handle === "bottom") return { ...strip, below: Math.max(strip.below + offset, 0) };
  if ((handle === "start" ? frame.length - x : x) < minSize) return strip;
  const select = (points, side) => points.filter((other) => side * (frame.toLocal(other)[0] - x) >= minSize);
  const baseline =
    handle === "start"
      ? [point, ...select(strip.baseline.slice(1), 1)]
      : [...select(strip.baseline.slice(0, -1), -1), point];
  return { ...strip, baseline };
}
