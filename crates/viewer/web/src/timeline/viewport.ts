// The stretch of the axis that is on screen.

import type { TimelineFacts } from "../answers";
import { clamp } from "../format";
import type { State } from "../state";
import type { Span } from "../types";

/** The closest zoom, in nanoseconds or events. */
const LEAST_LENGTH = 16;

export function wholeSpan({ start, end }: TimelineFacts): Span {
  return [start, Math.max(end, start + LEAST_LENGTH)];
}

/** The nearest stretch that lies inside the recording. */
export function inside(facts: TimelineFacts, [start, end]: Span): Span {
  const [first, last] = wholeSpan(facts);
  const length = clamp(end - start, LEAST_LENGTH, last - first);
  const placed = clamp((start + end - length) / 2, first, last - length);
  return [placed, placed + length];
}

export function spanOf(facts: TimelineFacts, { start, end }: State): Span {
  return start === null || end === null ? wholeSpan(facts) : inside(facts, [start, end]);
}

export function stateOf([start, end]: Span): Pick<State, "start" | "end"> {
  return { start: Math.round(start), end: Math.round(end) };
}

/** With a margin on both sides. */
export function around(facts: TimelineFacts, [start, end]: Span): Span {
  // A call that took no time on a coarse clock is shown among its neighbours.
  const margin = end > start ? (end - start) / 8 : facts.axis === "events" ? 8 : 2000;
  return inside(facts, [start - margin, end + margin]);
}

/** Keeps the moment at `share` of the width where it is. */
export function zoomed(facts: TimelineFacts, [start, end]: Span, factor: number, share: number): Span {
  const [first, last] = wholeSpan(facts);
  const length = clamp((end - start) * factor, LEAST_LENGTH, last - first);
  const placed = start + (end - start - length) * share;
  return inside(facts, [placed, placed + length]);
}

/** Cells of `2 ** shift` are between three quarters of a pixel and one and a half. */
export function shiftFor([start, end]: Span, width: number): number {
  return Math.max(0, Math.ceil(Math.log2((0.75 * (end - start)) / Math.max(width, 1))));
}
