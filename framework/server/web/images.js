// Loads the scans' images, and cuts lines out of them.
import { fetchResponse } from "./api.js";
import { computeOutline, Frame, getBounds } from "./geometry.js";

const MAX_CACHED_IMAGE_COUNT = 4;
const LINE_HEIGHT_PIXELS = 42;
const MAX_CROP_PIXELS = { width: 2400, height: 140 };

/** By scan id, least recently used first. */
const cachedImages = new Map();

export function loadImage(scanId) {
  const image =
    cachedImages.get(scanId) ??
    fetchResponse(`scans/${scanId}/image`)
      .then((response) => response.blob())
      .then((blob) => createImageBitmap(blob));
  cachedImages.delete(scanId);
  cachedImages.set(scanId, image);
  image.catch(() => cachedImages.delete(scanId));
  if (cachedImages.size > MAX_CACHED_IMAGE_COUNT) cachedImages.delete(cachedImages.keys().next().value);
  return image;
}

/** The size in the layout's coordinates. A layout that states none is in pixels. */
export function getPageSize(page, image) {
  return page.width > 0 && page.height > 0 ? page : { width: image.width, height: image.height };
}

/** The area around a strip that is shown, and its `width` and `height` in CSS pixels. */
export function computeCrop(strip) {
  const frame = new Frame(strip.baseline);
  const { left, top, right, bottom } = getBounds(computeOutline(strip).map(frame.toLocal));
  const thickness = Math.max(strip.above + strip.below, 1);
  const margin = 0.16 * thickness;
  const [width, height] = [right - left + 2 * margin, bottom - top + 2 * margin];
  const scale = Math.min(
    LINE_HEIGHT_PIXELS / thickness,
    MAX_CROP_PIXELS.width / width,
    MAX_CROP_PIXELS.height / height,
  );
  return { frame, left: left - margin, top: top - margin, scale, width: width * scale, height: height * scale };
}

export function drawCrop(canvas, image, page, { frame, left, top, scale, width, height }) {
  const density = Math.min(devicePixelRatio, 2);
  canvas.width = Math.ceil(width * density);
  canvas.height = Math.ceil(height * density);
  const context = canvas.getContext("2d");
  context.imageSmoothingQuality = "medium";
  context.scale(scale * density, scale * density);
  context.translate(-left, -top);
  context.rotate(-frame.angle);
  const size = getPageSize(page, image);
  context.drawImage(image, -frame.origin[0], -frame.origin[1], size.width, size.height);
}
