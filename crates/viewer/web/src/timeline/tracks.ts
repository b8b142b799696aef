// Where each thread lies, down the page.

import type { Thread } from "../answers";
import { ROW } from "../canvas";
import type { Wish } from "./picture";

/** A thread's name, then its waits and exceptions, then its calls. */
export const HEADER = 22;
export const MARKS = 8;
export const FOLDED = 28;
const GAP = 6;
/** Browsers lay out nothing taller than about 17 million pixels. */
const MOST_ROWS = 200_000;
/** Asked for above and below the screen, so that scrolling a little needs no new picture. */
const SPARE_ROWS = 8;
const UNFOLDED_AT_FIRST = 3;

export interface Track {
  thread: Thread;
  isFolded: boolean;
  /** The most that a picture has had. */
  rows: number;
  top: number;
  height: number;
}

/** At first the busiest threads are unfolded. `flipped` names the exceptions. */
export function layOut(threads: Thread[], rowsOf: (thread: Thread) => number, flipped: string[]): Track[] {
  let top = 0;
  return threads.map((thread, place) => {
    const isFolded = place >= UNFOLDED_AT_FIRST !== flipped.includes(String(thread.index));
    const rows = Math.min(Math.max(rowsOf(thread), 1), MOST_ROWS);
    const track = { thread, isFolded, rows, top, height: HEADER + MARKS + (isFolded ? FOLDED : rows * ROW) + GAP };
    top += track.height;
    return track;
  });
}

/** A folded thread is squeezed, with at most one row to a pixel and cells that are twice as wide. */
export function squeezed(thread: number, rows: number, shift: number): Wish {
  const stride = Math.ceil(rows / FOLDED);
  return { thread, shift: shift + 1, firstRow: 0, rows: Math.max(Math.ceil(rows / stride), FOLDED / 4), stride };
}

export function wishFor(track: Track, shift: number, scrollTop: number, height: number): Wish {
  if (track.isFolded) return squeezed(track.thread.index, track.rows, shift);
  const offset = (scrollTop - track.top - HEADER - MARKS) / ROW;
  const firstRow = Math.max(0, SPARE_ROWS * Math.floor(offset / SPARE_ROWS - 0.5));
  const endRow = SPARE_ROWS * Math.ceil((offset + height / ROW) / SPARE_ROWS + 0.5);
  return { thread: track.thread.index, shift, firstRow, rows: Math.max(endRow - firstRow, 1), stride: 1 };
}
