// The page with the outlines of its lines, and the gestures that draw, move and resize them.
import { createSvgElement, getElement } from "./dom.js";
import {
  getBounds,
  getDistance,
  getHandles,
  getOutline,
  makeGeometry,
  resizeStrip,
  translatePoints,
} from "./geometry.js";
import { getPageSize, loadImage } from "./images.js";
import { getTypicalHeights, translateLine } from "./line_operations.js";
import { Viewport } from "./viewport.js";

const MIN_DRAG_PIXELS = 4;
const HANDLE_RADIUS_PIXELS = 4;
const KEY_STEP_PIXELS = 3;

export class PageView {
  element = getElement("page");
  #outlines = createSvgElement("g");
  #selection = createSvgElement("g");
  #outlinesKey = "";
  #store = null;
  #imageKey = null;
  #selectedId = null;
  /** The line as the current gesture would leave it. */
  #preview = null;
  #listener;

  /** `listener` has onSelect(id), onReshape(line, geometry), onDraw(strip) and onError(error). */
  constructor(listener) {
    this.#listener = listener;
    this.viewport = new Viewport(this.element, () => this.#renderSelection());
    this.element.querySelector("svg").append(this.#outlines, this.#selection);
    this.element.addEventListener("pointerdown", (event) => this.#beginGesture(event));
    this.element.addEventListener(
      "wheel",
      (event) => {
        event.preventDefault();
        const { deltaX, deltaY } = event;
        if (event.ctrlKey || event.metaKey) this.viewport.zoom(Math.exp(-deltaY / 300), this.viewport.toPage(event));
        else this.viewport.pan([deltaX / this.viewport.scale, deltaY / this.viewport.scale]);
      },
      { passive: false },
    );
  }

  get isDrawing() {
    return this.element.classList.contains("drawing");
  }

  set isDrawing(value) {
    this.element.classList.toggle("drawing", value);
  }

  render(store, selectedId) {
    const isNewSelection = store !== this.#store || selectedId !== this.#selectedId;
    this.#store = store;
    this.#selectedId = selectedId;
    const imageKey =
      store?.page?.has_layout || store?.page?.has_label ? `${store.id} ${store.page.width} ${store.page.height}` : null;
    if (imageKey !== this.#imageKey) this.#showImage(imageKey);
    const outlines = (store?.lines ?? []).map((line) => ({
      points: getOutline(line).join(" "),
      "data-id": line.id,
      "data-status": line.status,
    }));
    const outlinesKey = JSON.stringify(outlines);
    if (outlinesKey !== this.#outlinesKey)
      this.#outlines.replaceChildren(...outlines.map((outline) => createSvgElement("polygon", outline)));
    this.#outlinesKey = outlinesKey;
    this.#renderSelection();
    if (isNewSelection) this.#revealSelection();
  }

  /** Moves the selected line, or one of its handles, a step in `direction`. */
  nudge(handle, direction) {
    const line = this.#getSelectedLine();
    const step = Math.max(KEY_STEP_PIXELS / this.viewport.scale, 1);
    if (line?.strip)
      this.#listener.onReshape(
        line,
        this.#reshape(
          line,
          handle,
          direction.map((sign) => sign * step),
        ),
      );
  }

  #getSelectedLine() {
    return this.#store?.findLine(this.#selectedId);
  }

  async #showImage(imageKey) {
    this.#imageKey = imageKey;
    this.viewport.setImage(null);
    if (!imageKey) return;
    const image = await loadImage(this.#store.id).catch(this.#listener.onError);
    if (!image || imageKey !== this.#imageKey) return;
    this.viewport.setImage(image, getPageSize(this.#store.page, image));
    this.#revealSelection();
  }

  #revealSelection() {
    const line = this.#getSelectedLine();
    if (line?.strip) this.viewport.reveal(getBounds(getOutline(line)));
  }

  #renderSelection() {
    const line = this.#preview ?? this.#getSelectedLine();
    if (!line?.strip) return this.#selection.replaceChildren();
    const radius = HANDLE_RADIUS_PIXELS / this.viewport.scale;
    const handles = Object.entries(getHandles(line.strip)).map(([handle, [cx, cy]]) =>
      createSvgElement("circle", { cx, cy, r: radius, "data-handle": handle }),
    );
    const outline = createSvgElement("polygon", {
      class: "selected",
      points: getOutline(line).join(" "),
      "data-id": line.id,
    });
    this.#selection.replaceChildren(outline, ...handles);
  }

  #reshape(line, handle, offset) {
    if (!handle) return translateLine(line, offset);
    const [point] = translatePoints([getHandles(line.strip)[handle]], offset);
    return makeGeometry(resizeStrip(line.strip, handle, point, MIN_DRAG_PIXELS));
  }

  /** A drag draws a baseline in drawing mode, reshapes the selected line if it starts on it, and otherwise pans. */
  #beginGesture(event) {
    if (event.button !== 0 || !this.#store?.page) return;
    const start = this.viewport.toPage(event);
    const { id, handle } = event.target.dataset;
    const line = !this.isDrawing && (handle || id === this.#selectedId) ? this.#getSelectedLine() : undefined;
    const gesture = new AbortController();
    const listen = (type, handler) => this.element.addEventListener(type, handler, { signal: gesture.signal });
    let isDrag = false;
    let geometry = null;
    this.element.setPointerCapture(event.pointerId);

    listen("pointermove", (move) => {
      const point = this.viewport.toPage(move);
      const offset = [point[0] - start[0], point[1] - start[1]];
      const isFar = getDistance(start, point) * this.viewport.scale >= MIN_DRAG_PIXELS;
      isDrag ||= isFar;
      if (!isDrag) return;
      if (this.isDrawing) {
        const isLeftward = -offset[0] > Math.abs(offset[1]);
        const baseline = isLeftward ? [point, start] : [start, point];
        geometry = isFar ? makeGeometry({ baseline, ...getTypicalHeights(this.#store) }) : null;
      } else if (line) {
        geometry = this.#reshape(line, handle, offset);
      } else {
        this.viewport.pan([-offset[0], -offset[1]]);
      }
      this.#preview = geometry && { ...line, ...geometry };
      this.#renderSelection();
    });
    const endGesture = () => {
      gesture.abort();
      this.#preview = null;
      this.#renderSelection();
    };
    listen("pointercancel", endGesture);
    listen("pointerup", () => {
      endGesture();
      const currentLine = line && this.#store.findLine(line.id);
      if (geometry && currentLine) this.#listener.onReshape(currentLine, geometry);
      else if (geometry && !line) this.#listener.onDraw(geometry.strip);
      else if (!isDrag && id) this.#listener.onSelect(id);
    });
  }
}
