// Computes the changes (scan_store.js) for each operation on lines. An operation that is impossible throws.
import { clipPath, Frame, getDistance, getHandles, getOutline, makeGeometry, translatePoints } from "./geometry.js";
import { locateWords } from "./text.js";

function makeLineId() {
  const [number] = crypto.getRandomValues(new BigUint64Array(1));
  return `line_${number.toString(16)}`;
}

function getStrip(line) {
  if (!line.strip) throw new Error("This line has no position on the page.");
  return line.strip;
}

export const updateLine = (line, fields) => [{ id: line.id, line: { ...line, ...fields } }];
export const deleteLine = (line) => [{ id: line.id, line: null }];

/** The median heights of the scan's lines. */
export function getTypicalHeights(store) {
  const strips = store.lines.flatMap((line) => line.strip ?? []);
  const getMedian = (key) => strips.map((strip) => strip[key]).sort((a, b) => a - b)[strips.length >> 1];
  return { above: getMedian("above") ?? store.page.height / 50, below: getMedian("below") ?? store.page.height / 150 };
}

/** Adds an empty line next to the nearest one in the reading order. */
export function addLine(store, strip) {
  const center = getHandles(strip).top;
  const getGap = (line) => {
    const frame = new Frame(line.strip.baseline);
    const [x, y] = frame.toLocal(center);
    return getDistance([x, y], [Math.min(Math.max(x, 0), frame.length), -line.strip.above]);
  };
  const [nearest] = store.lines.filter((line) => line.strip).sort((a, b) => getGap(a) - getGap(b));
  let previous = nearest ?? store.lines.at(-1);
  if (nearest) {
    const frame = new Frame(nearest.strip.baseline);
    const [x, y] = frame.toLocal(strip.baseline[0]);
    const isSameRow = Math.abs(y) < nearest.strip.above / 2;
    const isBefore = isSameRow ? x < 0 === (store.getDirection(nearest) === "ltr") : y < 0;
    if (isBefore) previous = store.lines[store.lines.indexOf(nearest) - 1];
  }
  const id = makeLineId();
  const line = { id, text: "", status: "unchecked", region: nearest?.region ?? "", words: [], ...makeGeometry(strip) };
  return [{ id, line, previousId: previous?.id ?? "" }];
}

/** Adds an empty line under `line`, or at the top of a page without lines. */
export function addLineBelow(store, line) {
  const { width, height } = store.page;
  if (!line)
    return addLine(store, {
      baseline: [
        [width / 10, height / 10],
        [0.9 * width, height / 10],
      ],
      ...getTypicalHeights(store),
    });
  const strip = getStrip(line);
  const frame = new Frame(strip.baseline);
  const baseline = [0, frame.length].map((x) => frame.toPage([x, strip.above + strip.below]));
  const [change] = addLine(store, { ...strip, baseline });
  return [{ ...change, line: { ...change.line, region: line.region }, previousId: line.id }];
}

export function translateLine(line, offset) {
  const strip = getStrip(line);
  return {
    baseline: translatePoints(line.baseline, offset),
    polygon: translatePoints(line.polygon, offset),
    strip: { ...strip, baseline: translatePoints(strip.baseline, offset) },
  };
}

/** The position along `frame` of the offset `caret` in the text: between the words' boxes, or else in proportion. */
function locateCaret(line, frame, caret, isRtl) {
  const words = locateWords(line).filter((word) => word.box.length === 4);
  const before = words.find(({ end }) => end === line.text.slice(0, caret).trimEnd().length);
  const after = words.find(({ start }) => start === line.text.length - line.text.slice(caret).trimStart().length);
  if (before && after) {
    const project = ({ box }) => [box.slice(0, 2), box.slice(2)].map((corner) => frame.toLocal(corner)[0]);
    const [left, right] = isRtl ? [after, before] : [before, after];
    const cut = (Math.max(...project(left)) + Math.min(...project(right))) / 2;
    if (cut > 2 && cut < frame.length - 2) return cut;
  }
  const fraction = caret / line.text.length;
  return frame.length * (isRtl ? 1 - fraction : fraction);
}

export function splitLine(store, line, caret) {
  const texts = [line.text.slice(0, caret).trim(), line.text.slice(caret).trim()];
  if (!texts[0] || !texts[1]) throw new Error("Put the cursor in the text where the line is to be split.");
  const strip = getStrip(line);
  const frame = new Frame(strip.baseline);
  const isRtl = store.getDirection(line) === "rtl";
  const cut = locateCaret(line, frame, caret, isRtl);
  const [first, second] = texts.map((text, index) => {
    const side = (index === 0) === isRtl ? 1 : -1;
    const baseline = clipPath(strip.baseline, frame, cut, side, false);
    const words = locateWords(line).filter(({ start, end }) => (index === 0 ? end <= caret : start >= caret));
    return {
      text,
      words,
      baseline,
      polygon: clipPath(getOutline(line), frame, cut, side, true),
      strip: { ...strip, baseline },
    };
  });
  const id = makeLineId();
  return [
    ...updateLine(line, first),
    { id, line: { id, status: line.status, region: line.region, ...second }, previousId: line.id },
  ];
}

/** Joins `line` with the next one in the reading order. */
export function joinLines(store, line) {
  const next = store.lines[store.lines.indexOf(line) + 1];
  if (!next) throw new Error("There is no next line to join this one with.");
  const strips = [getStrip(line), getStrip(next)];
  const frame = new Frame(strips[0].baseline);
  const [left, right] = strips.map(({ baseline }) => baseline.map(frame.toLocal)).sort((a, b) => a[0][0] - b[0][0]);
  const [above, below] = ["above", "below"].map((key) => Math.max(strips[0][key], strips[1][key]));
  if (Math.abs(left.at(-1)[1] - right[0][1]) > 0.6 * (above + below)) {
    throw new Error("Only lines that stand side by side can be joined.");
  }
  const baseline = [...left, ...right.filter(([x]) => x > left.at(-1)[0])].map(frame.toPage);
  const joined = updateLine(line, {
    text: `${line.text} ${next.text}`.trim(),
    status: line.status === next.status ? line.status : "unknown",
    words: [...line.words, ...next.words],
    ...makeGeometry({ baseline, above, below }),
  });
  return [...deleteLine(next), ...joined];
}

/** Moves `line` past its predecessor (`step` -1) or successor (`step` 1), and into that line's region. */
export function reorderLine(store, line, step) {
  const index = store.lines.indexOf(line);
  const neighbor = store.lines[index + step];
  if (!neighbor) return [];
  const previousId = step > 0 ? neighbor.id : (store.lines[index - 2]?.id ?? "");
  return [{ id: line.id, line: { ...line, region: neighbor.region }, previousId }];
}
