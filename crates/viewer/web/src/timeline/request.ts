// Paints one request's hand-offs as arrows, and its critical path as bars above its calls.

import type { RequestPicture, Thread } from "../answers";
import { type Easel, xOf } from "./paint";
import { HEADER, MARKS, type Track } from "./tracks";

const BAR = 4;
const HEAD = 7;
const DASHES = [4, 3];

/** The threads of the critical path come first, in its order, so that it starts on the screen. */
export function alongPath(threads: Thread[], { path }: RequestPicture): Thread[] {
  const order = [...new Set(path.map(({ track }) => track))];
  const rank = ({ index }: Thread) => (order.includes(index) ? order.indexOf(index) : order.length);
  return threads.toSorted((one, other) => rank(one) - rank(other));
}

export function paintRequest(easel: Easel, { handOffs, path }: RequestPicture, tracks: Track[], scrollTop: number) {
  const { pen, theme } = easel;
  const tops = new Map(
    tracks.map(({ thread, top, isFolded }) => [thread.index, top - scrollTop + (isFolded ? 0 : HEADER)]),
  );
  const line = (from: Point, to: Point, isDashed: boolean) => {
    pen.setLineDash(isDashed ? DASHES : []);
    pen.beginPath();
    pen.moveTo(...from);
    pen.lineTo(...to);
    pen.stroke();
  };
  const pointOf = (track: number, time: number, below: number): Point | null => {
    const top = tops.get(track);
    return top === undefined ? null : [xOf(easel, time), top + below];
  };
  pen.save();
  pen.strokeStyle = theme.accent;
  pen.lineWidth = BAR;
  for (const { track, start, end, isQueued } of path) {
    const [from, to] = [pointOf(track, start, MARKS / 2), pointOf(track, end, MARKS / 2)];
    if (from && to) line(from, [Math.max(to[0], from[0] + 1), to[1]], isQueued);
  }
  pen.strokeStyle = theme.text;
  pen.lineWidth = 1;
  for (const handOff of handOffs) {
    const [from, to] = [pointOf(...handOff.from, MARKS), pointOf(...handOff.to, MARKS)];
    if (!from || !to) continue;
    line(from, to, handOff.isDoubtful);
    const angle = Math.atan2(from[1] - to[1], from[0] - to[0]);
    for (const turn of [-0.4, 0.4]) {
      line(to, [to[0] + HEAD * Math.cos(angle + turn), to[1] + HEAD * Math.sin(angle + turn)], false);
    }
  }
  pen.restore();
}

type Point = readonly [x: number, y: number];
