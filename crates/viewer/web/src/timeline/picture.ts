// The server's picture, whose layout ../../../src/replies/picture.rs describes.

import { askPicture, type Question } from "../api";
import type { Span } from "../types";

/** What is wanted of one thread. */
export interface Wish {
  thread: number;
  shift: number;
  firstRow: number;
  rows: number;
  /** Only every n-th row is wanted. */
  stride: number;
}

export interface Strip extends Wish {
  isDraft: boolean;
  /** How many rows the stretch has, wanted or not. */
  depth: number;
  /** Four numbers each: start, end, method, and the row with two flags. */
  calls: Float64Array;
  /** Start, end and kind. */
  waits: Float64Array;
  throws: Float64Array;
}

export interface Picture {
  /** Start and end. */
  gcPauses: Float64Array;
  strips: Map<number, Strip>;
}

export const PARTIAL = 1;
export const UNWIND = 2;

export async function fetchPicture(scope: Question, [start, end]: Span, wishes: Wish[]): Promise<Picture> {
  const track = wishes.map(({ thread, shift, firstRow, rows, stride }) =>
    [thread, shift, firstRow, rows, stride].join("."),
  );
  const numbers = await askPicture({ ...scope, start: Math.floor(start), end: Math.ceil(end), track });
  let at = 0;
  const next = () => numbers[at++] ?? 0;
  const list = (width: number) => {
    const length = next() * width;
    at += length;
    return numbers.subarray(at - length, at);
  };
  const gcPauses = list(2);
  const strips = wishes.map((wish): [number, Strip] => [
    wish.thread,
    { ...wish, isDraft: next() === 1, depth: next(), calls: list(4), waits: list(3), throws: list(1) },
  ]);
  return { gcPauses, strips: new Map(strips) };
}

export interface DrawnCall {
  thread: number;
  method: number;
  start: number;
  end: number;
  row: number;
}

export function eachCall(
  { calls }: Strip,
  visit: (start: number, end: number, method: number, row: number, flags: number) => void,
): void {
  for (let at = 0; at < calls.length; at += 4) {
    const packed = calls[at + 3] ?? 0;
    visit(calls[at] ?? 0, calls[at + 1] ?? 0, calls[at + 2] ?? 0, packed >> 2, packed & 3);
  }
}

/** The call in a row that is nearest to a moment, and no further than `reach`. */
export function callNear(strip: Strip, wantedRow: number, time: number, reach: number): DrawnCall | undefined {
  let found: DrawnCall | undefined;
  let least = reach;
  eachCall(strip, (start, end, method, row) => {
    const distance = Math.max(start - time, time - end, 0);
    if (row !== wantedRow || distance > least) return;
    [found, least] = [{ thread: strip.thread, method, start, end, row }, distance];
  });
  return found;
}

export function spansOf(numbers: Float64Array, width: number): [start: number, end: number, kind: number][] {
  return Array.from({ length: numbers.length / width }, (_, item) => {
    const [start = 0, end = 0, kind = 0] = numbers.subarray(item * width, (item + 1) * width);
    return [start, end, kind];
  });
}
