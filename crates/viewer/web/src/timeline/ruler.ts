// The strip above the threads: the whole recording in small, the axis, and what happened to all threads at once.

import type { TimelineFacts } from "../answers";
import { hatch } from "../canvas";
import { count, duration, moment } from "../format";
import type { Span } from "../types";
import { type Easel, paintBodies, paintWindow, xOf } from "./paint";
import type { Strip } from "./picture";

import { wholeSpan } from "./viewport";

export const MINIMAP_CALLS = 28;
export const MINIMAP = MINIMAP_CALLS + 4;
const AXIS = 20;
const LANE = 14;
export const RULER = MINIMAP + AXIS + LANE;

export function lengthText(facts: TimelineFacts, length: number): string {
  return facts.axis === "events" ? `${count(Math.round(length))} events` : duration(length);
}

export function momentText(facts: TimelineFacts, at: number, step = 1, reach = at): string {
  return facts.axis === "events" ? `event ${count(at)}` : moment(at, step, reach);
}

export function ticks({ span: [start, end], width }: Easel): { step: number; times: number[] } {
  const digits = Math.log10(end / (end - start));
  const least = Math.max(((end - start) * (90 + 9 * digits)) / width, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const first = Math.floor(start / step);
  return { step, times: Array.from({ length: Math.ceil(end / step) - first }, (_, at) => (first + at) * step) };
}

export function paintRuler(easel: Easel, facts: TimelineFacts, minimap: Strip | undefined, gcPauses: Span[]): void {
  const { pen, theme, width, span } = easel;
  const whole = { ...easel, span: wholeSpan(facts) };
  if (minimap) paintBodies(whole, minimap, 2, Math.floor(MINIMAP_CALLS / minimap.rows));
  if (span[1] - span[0] < whole.span[1] - whole.span[0]) paintWindow(whole, span, MINIMAP);
  pen.fillStyle = theme.line;
  pen.fillRect(0, MINIMAP, width, 1);

  const { step, times } = ticks(easel);
  for (const time of times.filter((time) => time >= span[0])) {
    const x = Math.round(xOf(easel, time));
    pen.fillStyle = theme.line;
    pen.fillRect(x, MINIMAP, 1, AXIS + LANE);
    pen.fillStyle = theme.faint;
    pen.fillText(momentText(facts, time, step, span[1]), x + 5, MINIMAP + AXIS / 2 + 1);
  }

  const bar = ([start, end]: Span, fill: string | CanvasPattern, text: string, ink: string) => {
    if (end < span[0] || start > span[1]) return;
    const left = Math.max(xOf(easel, start), 0);
    const across = Math.max(xOf(easel, end) - left, 1.5);
    pen.fillStyle = fill;
    pen.fillRect(left, MINIMAP + AXIS, across, LANE - 1);
    pen.fillStyle = ink;
    if (across > 7 * text.length + 6) pen.fillText(text, left + 4, MINIMAP + AXIS + LANE / 2);
  };
  for (const paused of facts.paused) bar(paused, hatch(pen, theme.faint), "Paused", theme.text);
  if (facts.trigger) bar([facts.trigger.start, facts.trigger.end], theme.accent, "Trigger", theme.page);
  for (const pause of gcPauses) bar(pause, theme.gc, "GC", theme.page);
}
