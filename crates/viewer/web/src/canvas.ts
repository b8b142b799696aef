// Drawing that the timeline and the flame graph share. Lengths are CSS pixels.

import type { Name } from "./names";
import type { Theme } from "./theme";

export type Pen = CanvasRenderingContext2D;

export const ROW = 18;
/** A box narrower than this has no room for text. */
export const LABEL_WIDTH = 30;

/** Sizes and clears a canvas. */
export function penFor(canvas: HTMLCanvasElement, width: number, height: number, theme: Theme): Pen | null {
  const [across, down] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (canvas.width !== across || canvas.height !== down) {
    Object.assign(canvas, { width: across, height: down });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  }
  const pen = canvas.getContext("2d", { alpha: false });
  if (!pen) return null;
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  Object.assign(pen, { font: theme.font, textBaseline: "middle", imageSmoothingEnabled: false, fillStyle: theme.page });
  pen.fillRect(0, 0, width, height);
  return pen;
}

const widths = new Map<string, number>();

export function widthOf(pen: Pen, text: string): number {
  const width = widths.get(text) ?? pen.measureText(text).width;
  widths.set(text, width);
  return width;
}

/** The class and method if they fit in the box, else as much of the method as does. */
export function drawLabel(pen: Pen, name: Name, x: number, y: number, width: number, mark = ""): void {
  const room = width - 8;
  let text = mark + name.short;
  if (widthOf(pen, text) > room) text = mark + name.method;
  if (widthOf(pen, text) > room) {
    const letters = Math.floor((text.length * (room - 10)) / widthOf(pen, text));
    if (letters < 2) return;
    text = `${text.slice(0, letters)}…`;
  }
  pen.fillText(text, x + 4, y + ROW / 2, room + 2);
}

const patterns = new Map<string, CanvasPattern | null>();

/** Repeats a tile of six pixels by six, of which these are set. */
function pattern(pen: Pen, colour: string, alpha: number, pixels: [x: number, y: number][]): CanvasPattern | string {
  const key = `${colour} ${alpha} ${pixels}`;
  if (!patterns.has(key)) {
    const tile = new OffscreenCanvas(6, 6);
    const tilePen = tile.getContext("2d");
    if (tilePen) {
      Object.assign(tilePen, { fillStyle: colour, globalAlpha: alpha });
      for (const [x, y] of pixels) tilePen.fillRect(x, y, 1, 1);
    }
    patterns.set(key, pen.createPattern(tile, "repeat"));
  }
  return patterns.get(key) ?? colour;
}

const DIAGONAL = [0, 1, 2, 3, 4, 5].map((at): [number, number] => [at, 5 - at]);
const SCATTERED = [1, 4].map((at): [number, number] => [at, at]);

export function hatch(pen: Pen, colour: string): CanvasPattern | string {
  return pattern(pen, colour, 0.45, DIAGONAL);
}

export function dots(pen: Pen, colour: string): CanvasPattern | string {
  return pattern(pen, colour, 0.4, SCATTERED);
}

export function drawOutline(pen: Pen, x: number, y: number, width: number, colour: string, weight: number): void {
  Object.assign(pen, { strokeStyle: colour, lineWidth: weight });
  pen.strokeRect(x, y - 0.5, Math.max(width, 1), ROW);
}
