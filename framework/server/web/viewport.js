// The zoom and position of the page image, which is drawn on a canvas under an SVG in the layout's coordinates.

const MARGIN_PIXELS = 16;
const ZOOM_RANGE = { min: 0.5, max: 40 };

export class Viewport {
  /** CSS pixels for each unit of the layout. */
  scale = 1;
  #origin = [0, 0];
  #image = null;
  #size = null;
  #isFitted = true;
  #element;
  #onChange;

  constructor(element, onChange) {
    this.#element = element;
    this.#onChange = onChange;
    new ResizeObserver(() => (this.#isFitted ? this.fit() : this.#draw())).observe(element);
  }

  /** A null `image` clears the view. */
  setImage(image, size) {
    this.#image = image;
    this.#size = size;
    this.fit();
  }

  toPage({ clientX, clientY }) {
    const { left, top } = this.#element.getBoundingClientRect();
    return [this.#origin[0] + (clientX - left) / this.scale, this.#origin[1] + (clientY - top) / this.scale];
  }

  /** Fits the page's width. */
  fit() {
    this.#isFitted = true;
    if (this.#image) {
      this.scale = this.#getFittedScale();
      this.#origin = [-MARGIN_PIXELS / this.scale, -MARGIN_PIXELS / this.scale];
    }
    this.#draw();
  }

  /** `anchor` is the point of the page that stays in place; by default the centre of the view. */
  zoom(factor, anchor = this.#getExtent().map((extent, axis) => this.#origin[axis] + extent / 2)) {
    if (!this.#image) return;
    const fittedScale = this.#getFittedScale();
    const scale = Math.min(Math.max(this.scale * factor, ZOOM_RANGE.min * fittedScale), ZOOM_RANGE.max * fittedScale);
    this.#origin = this.#origin.map((start, axis) => anchor[axis] - ((anchor[axis] - start) * this.scale) / scale);
    this.scale = scale;
    this.#isFitted = false;
    this.#draw();
  }

  /** At least half of the view stays on the page. */
  pan(offset) {
    if (!this.#image) return;
    const limits = [this.#size.width, this.#size.height];
    this.#origin = this.#getExtent().map((extent, axis) =>
      Math.min(Math.max(this.#origin[axis] + offset[axis], -extent / 2), limits[axis] - extent / 2),
    );
    this.#draw();
  }

  /** Centres `bounds` along each axis on which it is not in view. */
  reveal({ left, top, right, bottom }) {
    const extents = this.#getExtent();
    const offset = [
      [left, right],
      [top, bottom],
    ].map(([start, end], axis) => {
      const [min, max] = [this.#origin[axis], this.#origin[axis] + extents[axis]];
      const isInView = (start >= min && end <= max) || (start <= min && end >= max);
      return isInView ? 0 : (start + end - min - max) / 2;
    });
    if (offset.some(Boolean)) this.pan(offset);
  }

  #getFittedScale() {
    return Math.max(this.#element.clientWidth - 2 * MARGIN_PIXELS, 1) / this.#size.width;
  }

  #getExtent() {
    return [this.#element.clientWidth / this.scale, this.#element.clientHeight / this.scale];
  }

  #draw() {
    const [canvas, svg] = this.#element.children;
    canvas.width = this.#element.clientWidth * devicePixelRatio;
    canvas.height = this.#element.clientHeight * devicePixelRatio;
    svg.style.visibility = this.#image ? "visible" : "hidden";
    if (!this.#image) return;
    const context = canvas.getContext("2d");
    context.imageSmoothingQuality = "medium";
    context.scale(this.scale * devicePixelRatio, this.scale * devicePixelRatio);
    context.drawImage(this.#image, -this.#origin[0], -this.#origin[1], this.#size.width, this.#size.height);
    svg.setAttribute("viewBox", [...this.#origin, ...this.#getExtent()].join(" "));
    this.#onChange();
  }
}
