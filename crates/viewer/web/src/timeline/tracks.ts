// Where each thread lies, down the page.

import type { Thread } from "../answers";
import { ROW } from "../canvas";
import { clamp } from "../format";
import { currentState, type State } from "../state";
import type { Wish } from "./picture";

/** A thread's name, then its waits and exceptions, then its calls. */
export const HEADER = 22;
export const MARKS = 8;
/** A folded thread has its name over its calls, and gets as much of the screen as lets them all fit. */
const LEAST_FOLDED = 14;
const MOST_FOLDED = 36;
/** A picture takes no more. */
const MOST_ON_SCREEN = 120;
const GAP = 6;
/** Browsers lay out nothing taller than about 17 million pixels. */
const MOST_ROWS = 200_000;
/** Asked for above and below the screen, so that scrolling a little needs no new picture. */
const SPARE_ROWS = 8;
const UNFOLDED_AT_FIRST = 3;
const LEAST_POOL = 4;
export const FOLDED_MARGIN = 2;

export interface Track {
  thread: Thread;
  isFolded: boolean;
  /** The most that a picture has had. */
  rows: number;
  top: number;
  height: number;
}

/** It stands for every thread in the list of folded ones. */
export const ALL_THREADS = "all";

/** Whether a thread is one of many whose names differ only in their numbers. */
function poolTest(threads: Thread[]): (thread: Thread) => boolean {
  const poolOf = ({ name }: Thread) => name.replace(/\d+/g, "0");
  const sizes = new Map<string, number>();
  for (const pool of threads.map(poolOf)) sizes.set(pool, (sizes.get(pool) ?? 0) + 1);
  return (thread) => (sizes.get(poolOf(thread)) ?? 0) >= LEAST_POOL;
}

/** At first the busiest threads are unfolded, unless they are a pool's, which is best seen whole. */
export function layOut(threads: Thread[], rowsOf: (thread: Thread) => number, state: State, screen: number): Track[] {
  const least = Math.max(LEAST_FOLDED, Math.ceil(screen / MOST_ON_SCREEN));
  const folded = clamp(Math.floor(screen / threads.length), least, MOST_FOLDED);
  const isInPool = poolTest(state.request === null ? threads : []);
  let [top, isPastPool] = [0, false];
  return threads.map((thread, place) => {
    const key = String(thread.index);
    isPastPool ||= isInPool(thread);
    const isFoldedAtFirst = place >= UNFOLDED_AT_FIRST || isPastPool || state.folded.includes(ALL_THREADS);
    const isFolded = !state.unfolded.includes(key) && (isFoldedAtFirst || state.folded.includes(key));
    const rows = Math.min(Math.max(rowsOf(thread), 1), MOST_ROWS);
    const track = { thread, isFolded, rows, top, height: isFolded ? folded : HEADER + MARKS + rows * ROW + GAP };
    top += track.height;
    return track;
  });
}

/** The change that folds or unfolds one thread. */
export function folding(thread: Thread, isFolded: boolean): Partial<State> {
  const [state, key] = [currentState(), String(thread.index)];
  const edited = (keys: string[], has: boolean) => [...keys.filter((other) => other !== key), ...(has ? [key] : [])];
  return { folded: edited(state.folded, isFolded), unfolded: edited(state.unfolded, !isFolded) };
}

/** A scroll position that holds while the threads above it grow. */
export function scrollAt(tracks: Track[], scrollTop: number): string {
  const track = scrollTop > 0 && tracks.findLast(({ top }) => top <= scrollTop);
  return track ? `${track.thread.index}.${Math.round(scrollTop - track.top)}` : "top";
}

/** How many of a thread's pixels are above the screen, if it is the one at the top. */
export function offsetOf(thread: Thread, scroll: string | null): number | null {
  const [index, offset] = scroll?.split(".").map(Number) ?? [];
  return index === thread.index ? offset || 0 : null;
}

export function scrollTopOf(tracks: Track[], scroll: string | null): number {
  const track = tracks.find(({ thread }) => offsetOf(thread, scroll) !== null);
  const offset = (track && offsetOf(track.thread, scroll)) ?? 0;
  return track ? track.top + (offset < track.height ? offset : 0) : 0;
}

/** Into so many pixels, with at most one row to a pixel and cells that are twice as wide. */
export function squeezed(thread: number, rows: number, shift: number, pixels: number): Wish {
  const stride = Math.ceil(rows / pixels);
  return { thread, shift: shift + 1, firstRow: 0, rows: Math.max(Math.ceil(rows / stride), pixels >> 2), stride };
}

export function wishFor(track: Track, shift: number, scrollTop: number, height: number): Wish {
  if (track.isFolded) return squeezed(track.thread.index, track.rows, shift, track.height - FOLDED_MARGIN);
  const offset = (scrollTop - track.top - HEADER - MARKS) / ROW;
  const firstRow = Math.max(0, SPARE_ROWS * Math.floor(offset / SPARE_ROWS - 0.5));
  const endRow = SPARE_ROWS * Math.ceil((offset + height / ROW) / SPARE_ROWS + 0.5);
  return { thread: track.thread.index, shift, firstRow, rows: Math.max(endRow - firstRow, 1), stride: 1 };
}
