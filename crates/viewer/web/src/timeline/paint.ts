// Paints one thread's calls, and the bands that cross all threads.

import { drawLabel, hatch, LABEL_WIDTH, type Pen, ROW } from "../canvas";
import { clamp } from "../format";
import type { Names } from "../names";
import type { Theme } from "../theme";
import type { Span } from "../types";
import { eachCall, PARTIAL, type Strip, spansOf, UNWIND } from "./picture";
import { MARKS } from "./tracks";

const LOCK_WAIT = 1;
/** Narrower calls get a colour and nothing else. */
const MARK_WIDTH = 5;

export interface Easel {
  pen: Pen;
  width: number;
  span: Span;
  theme: Theme;
  names: Names;
  /** The methods that a search leaves in colour. */
  matching: Set<number> | null;
  /** Every frame of a sampled trace is an estimate, and the page says so once. */
  isSampled: boolean;
}

/** From the axis to the screen, and at most a little beyond it. */
export function xOf({ span: [start, end], width }: Pick<Easel, "span" | "width">, time: number): number {
  return clamp(((time - start) * width) / (end - start), -4, width + 4);
}

const scratch = new OffscreenCanvas(1, 1);
const scratchPen = scratch.getContext("2d");
let image = new ImageData(1, 1);

/** Tens of thousands of rectangles would take too long, so each row is one line of pixels, which is then stretched. */
export function paintBodies(easel: Easel, strip: Strip, top: number, rowHeight: number): void {
  const { pen, theme, names, matching, span } = easel;
  const across = Math.round(easel.width * devicePixelRatio);
  if (!scratchPen || across === 0) return;
  if (image.width !== across || image.height < strip.rows) {
    image = new ImageData(across, strip.rows);
    Object.assign(scratch, { width: across, height: strip.rows });
  }
  const [pixels, scale] = [
    new Uint32Array(image.data.buffer, 0, across * strip.rows).fill(0),
    across / (span[1] - span[0]),
  ];
  eachCall(strip, (start, end, method, row) => {
    if (end < span[0] || start > span[1]) return;
    const left = clamp(Math.round((start - span[0]) * scale), 0, across - 1);
    const right = clamp(Math.round((end - span[0]) * scale), left + 1, across + 1);
    const isDim = matching !== null && !matching.has(method);
    const line = ((row - strip.firstRow) / strip.stride) * across;
    const pixel = isDim ? theme.dimPixel : (theme.pixels[names.get(method).colour] ?? 0);
    pixels.fill(pixel, line + left, line + Math.min(right - left > 3 ? right - 1 : right, across));
  });
  scratchPen.putImageData(image, 0, 0, 0, 0, across, strip.rows);
  const y = top + strip.firstRow * rowHeight;
  pen.drawImage(scratch, 0, 0, across, strip.rows, 0, y, easel.width, strip.rows * rowHeight);
}

/** The gaps between rows, and the names and marks of the calls that are wide enough. `height` is the canvas's. */
export function paintDetails(easel: Easel, strip: Strip, top: number, height: number): void {
  const { pen, theme, names, matching, width } = easel;
  pen.fillStyle = theme.page;
  for (let row = strip.firstRow; row < Math.min(strip.firstRow + strip.rows, strip.depth); row++) {
    pen.fillRect(0, top + (row + 1) * ROW - 1, width, 1);
  }
  const leastLength = (MARK_WIDTH * (easel.span[1] - easel.span[0])) / width;
  eachCall(strip, (start, end, method, row, flags) => {
    const y = top + row * ROW;
    if (end - start < leastLength || y < -ROW || y > height) return;
    const [left, right] = [Math.max(Math.round(xOf(easel, start)), 0), Math.round(xOf(easel, end)) - 1];
    if (right <= left) return;
    const name = names.get(method);
    if (flags & PARTIAL && !easel.isSampled) {
      pen.fillStyle = hatch(pen, theme.page);
      pen.fillRect(left, y, right - left, ROW - 1);
    }
    if (name.isInterpolated) {
      pen.fillStyle = theme.page;
      for (let x = left + 1; x < right - 1; x += 4) pen.fillRect(x, y + ROW - 3, 2, 2);
    }
    if (flags & UNWIND && end <= easel.span[1]) {
      triangle(pen, theme.danger, [right, y], [right, y + 9], [Math.max(left, right - 9), y]);
    }
    if (right - left >= LABEL_WIDTH) {
      pen.fillStyle = matching === null || matching.has(method) ? theme.label : theme.faint;
      drawLabel(pen, name, left, y, Math.min(right, width) - left, name.isInterpolated ? "~" : "");
    }
  });
}

/** Waits and exceptions, in the lane above the calls. */
export function paintMarks(easel: Easel, strip: Strip, top: number): void {
  const { pen, theme } = easel;

  for (const [start, end, kind] of spansOf(strip.waits, 3)) {
    const [left, thickness] = [xOf(easel, start), kind === LOCK_WAIT ? 6 : 2];
    pen.fillStyle = kind === LOCK_WAIT ? theme.text : theme.faint;
    pen.fillRect(left, top + (MARKS - thickness) / 2, Math.max(xOf(easel, end) - left - 1, 1), thickness);
  }
  let latest = -Infinity;
  for (const x of Array.from(strip.throws, (at) => Math.round(xOf(easel, at)))) {
    if (x - latest < 3) continue;
    triangle(pen, theme.danger, [x - 3.5, top], [x + 3.5, top], [x, top + MARKS - 1]);
    latest = x;
  }
}

export function paintBand(easel: Easel, [start, end]: Span, fill: string | CanvasPattern, height: number, alpha = 1) {
  const { pen } = easel;
  if (end < easel.span[0] || start > easel.span[1]) return;
  Object.assign(pen, { fillStyle: fill, globalAlpha: alpha });
  pen.fillRect(xOf(easel, start), 0, Math.max(xOf(easel, end) - xOf(easel, start), 1), height);
  pen.globalAlpha = 1;
}

/** Fades what lies outside a stretch, and draws its two edges. */
export function paintWindow(easel: Easel, [start, end]: Span, height: number): void {
  const { pen, theme, width } = easel;
  const [left, right] = [Math.round(xOf(easel, start)), Math.round(xOf(easel, end))];
  Object.assign(pen, { fillStyle: theme.page, globalAlpha: 0.62 });
  pen.fillRect(-4, 0, left + 4, height);
  pen.fillRect(right, 0, width + 4 - right, height);
  Object.assign(pen, { fillStyle: theme.accent, globalAlpha: 1 });
  for (const x of [left, right]) pen.fillRect(x - 1, 0, 2, height);
}

function triangle(pen: Pen, colour: string, ...corners: [number, number][]): void {
  pen.fillStyle = colour;
  pen.beginPath();
  for (const [x, y] of corners) pen.lineTo(x, y);
  pen.fill();
}
