// The pointer, the wheel and the keys that move the timeline.

import { ROW } from "../canvas";
import { clamp, WAITS } from "../format";
import { isShortcut } from "../hooks";
import { adjust, go } from "../state";
import type { Span } from "../types";
import type { Chart } from "./chart";
import { callNear, type DrawnCall, spansOf } from "./picture";
import { MINIMAP } from "./ruler";
import { selectCallAt, selectUnwound } from "./steps";
import { folding, HEADER, MARKS, type Track } from "./tracks";
import { around, stateOf, wholeSpan, zoomed } from "./viewport";

const DRAG_PIXELS = 4;
const REACH_PIXELS = 3;
/** A tap on a key moves one step. Held for longer than this, it moves at every frame. */
const HOLD_MS = 180;
const STEPS_A_SECOND = 7;
const ZOOM_STEP = 1.5;
const PAN_STEP = 0.15;

/** What lies under the pointer. */
export interface Hit {
  x: number;
  y: number;
  track?: Track;
  call?: DrawnCall;
  band?: { title: string; span: Span };
  /** The thread whose wait the band is. */
  waiter?: number;
  /** The thread in which an exception ended a call at the band's time. */
  thrower?: number;
}

function hitAt(chart: Chart, { clientX, clientY }: MouseEvent): Hit {
  const { scroller } = chart.elements;
  const { left, top } = scroller.getBoundingClientRect();
  const [time, y] = [chart.timeAt(clientX - left), clientY - top + scroller.scrollTop];
  const reach = (REACH_PIXELS * (chart.span[1] - chart.span[0])) / chart.width;
  const near = (spans: (readonly [number, number, number?])[], title: (kind: number) => string) => {
    const found = spans.find(([start, end]) => start - reach <= time && time <= end + reach);
    return found && { title: title(found[2] ?? 0), span: [found[0], found[1]] as const };
  };
  const hit = { x: clientX, y: clientY };
  if (clientY < top) {
    const pause = near(spansOf(chart.picture?.gcPauses ?? new Float64Array(), 2), () => "GC pause");
    return { ...hit, band: pause ?? near(chart.facts.paused, () => "Recording was paused") };
  }
  const track = chart.tracks.find(({ top, height }) => top <= y && y < top + height);
  const strip = track && chart.picture?.strips.get(track.thread.index);
  if (!track || !strip) return hit;
  const marksEnd = Math.max(track.top, scroller.scrollTop) + HEADER + MARKS;
  if (track.isFolded ? y >= track.top + track.height - MARKS : y < marksEnd) {
    const thrown = near(
      Array.from(strip.throws, (at): Span => [at, at]),
      () => "An exception ended a call",
    );
    if (thrown) return { ...hit, band: thrown, thrower: track.thread.index };
    const wait = near(spansOf(strip.waits, 3), (kind) => WAITS[kind] ?? "Waiting");
    return { ...hit, track: track.isFolded ? track : undefined, band: wait, waiter: track.thread.index };
  }
  const row = Math.floor((y - track.top - HEADER - MARKS) / ROW);
  return { ...hit, track, call: track.isFolded ? undefined : callNear(strip, row, time, reach) };
}

/** Returns a function that stops listening. */
export function listen(chart: Chart, onHover: (hit?: Hit) => void, onError: (error: unknown) => void): () => void {
  const { ruler, scroller } = chart.elements;
  const stop = new AbortController();
  const options = { signal: stop.signal };
  const xOf = (event: MouseEvent) => event.clientX - scroller.getBoundingClientRect().left;
  const isOnChart = (event: MouseEvent) =>
    !(event.target instanceof Element && event.target.closest("h3")) && xOf(event) < chart.width;
  let [pointerShare, isDragging] = [0.5, false];

  const hover = (hit?: Hit) => {
    const [before, now] = [chart.hovered, hit?.call];
    chart.hovered = now;
    if (before?.start !== now?.start || before?.row !== now?.row) chart.update();
    onHover(hit);
  };
  const pan = (share: number, [start, end] = chart.span) =>
    chart.moveTo([start + share * (end - start), end + share * (end - start)]);
  const zoom = (factor: number) => chart.moveTo(zoomed(chart.facts, chart.span, factor, pointerShare));

  const onWheel = (event: WheelEvent) => {
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : ROW;
    pointerShare = xOf(event) / chart.width;
    hover();
    if (event.ctrlKey || event.metaKey || (event.target === ruler && event.deltaX === 0 && !event.shiftKey)) {
      zoom(Math.exp(clamp(event.deltaY * pixels, -50, 50) / 120));
    } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      pan(((event.deltaX || event.deltaY) * pixels) / chart.width);
    } else {
      return;
    }
    event.preventDefault();
  };

  const onClick = (event: MouseEvent) => {
    const { track, call, band, thrower } = hitAt(chart, event);
    if (call) selectCallAt(call).catch(onError);
    else if (band && thrower !== undefined) selectUnwound(chart.facts, thrower, band.span[0]).catch(onError);
    else if (track?.isFolded) adjust(folding(track.thread, false));
    else if (band && band.span[1] > band.span[0]) go({ from: band.span[0], until: band.span[1] });
    else go({ call: null });
  };

  const onPointerDown = (down: PointerEvent) => {
    if (down.button > 1 || !isOnChart(down)) return;
    const [span, { scrollTop }, drag] = [chart.span, scroller, new AbortController()];
    const isOnMinimap = down.target === ruler && down.offsetY < MINIMAP;
    const onMove = (event: PointerEvent) => {
      const [across, downward] = [event.clientX - down.clientX, event.clientY - down.clientY];
      isDragging ||= Math.hypot(across, downward) > DRAG_PIXELS;
      if (isOnMinimap) {
        const [first, last] = wholeSpan(chart.facts);
        const middle = first + (xOf(event) / chart.width) * (last - first);
        chart.moveTo([middle - (span[1] - span[0]) / 2, middle + (span[1] - span[0]) / 2]);
      } else if (isDragging && (down.shiftKey || down.button === 1)) {
        scroller.scrollTop = scrollTop - downward;
        pan(-across / chart.width, span);
      } else if (isDragging && chart.facts.axis !== "events") {
        const ends = [down, event].map((end) => Math.round(chart.timeAt(xOf(end))));
        chart.dragged = [Math.min(...ends), Math.max(...ends)];
        chart.update();
      }
      if (isDragging)
        hover(chart.dragged && { ...hitAt(chart, event), call: undefined, band: rangeBand(chart.dragged) });
    };
    const onEnd = (event: PointerEvent) => {
      drag.abort();
      const [from, until] = chart.dragged ?? [0, 0];
      if (from < until) go({ from, until });
      else if (!isDragging && !isOnMinimap && event.type === "pointerup" && down.button === 0) onClick(event);
      if (isDragging) hover();
      [chart.dragged, isDragging] = [undefined, false];
      chart.update();
    };
    const during = { signal: AbortSignal.any([drag.signal, stop.signal]) };
    addEventListener("pointermove", onMove, during);
    addEventListener("pointerup", onEnd, during);
    addEventListener("pointercancel", onEnd, during);
    if (isOnMinimap) onMove(down);
  };

  const onPointerMove = (event: PointerEvent) => {
    pointerShare = clamp(xOf(event) / chart.width, 0, 1);
    if (!isDragging) hover(isOnChart(event) ? hitAt(chart, event) : undefined);
  };
  const onPointerLeave = () => {
    pointerShare = 0.5;
    hover();
  };
  const onDoubleClick = (event: MouseEvent) => {
    const { call } = hitAt(chart, event);
    if (call && isOnChart(event)) go(stateOf(around(chart.facts, [call.start, call.end])));
  };
  for (const element of [ruler, scroller] as HTMLElement[]) {
    element.addEventListener("wheel", onWheel, { ...options, passive: false });
    element.addEventListener("pointerdown", onPointerDown, options);
    element.addEventListener("pointermove", onPointerMove, options);
    element.addEventListener("pointerleave", onPointerLeave, options);
    element.addEventListener("dblclick", onDoubleClick, options);
  }
  scroller.addEventListener("scroll", () => chart.noteScroll(), options);

  // By their places on the keyboard, whatever its layout.
  const moves: Record<string, (steps: number) => void> = {
    KeyW: (steps) => zoom(ZOOM_STEP ** -steps),
    KeyS: (steps) => zoom(ZOOM_STEP ** steps),
    KeyA: (steps) => pan(-PAN_STEP * steps),
    KeyD: (steps) => pan(PAN_STEP * steps),
  };
  const held = new Map<string, KeyboardEvent>();
  const onKeyDown = (event: KeyboardEvent) => {
    const move = moves[event.code];
    if (!move || event.repeat || !isShortcut(event)) return;
    held.set(event.code, event);
    hover();
    move(1);
    const glide = (before: number) => (now: number) => {
      if (held.get(event.code) !== event || stop.signal.aborted) return;
      if (now > before) move((Math.min(now - before, 100) * STEPS_A_SECOND) / 1000);
      requestAnimationFrame(glide(Math.max(now, before)));
    };
    requestAnimationFrame(glide(performance.now() + HOLD_MS));
  };
  addEventListener("keydown", onKeyDown, options);
  addEventListener("keyup", (event) => held.delete(event.code), options);
  addEventListener("blur", () => held.clear(), options);
  return () => stop.abort();
}

function rangeBand(span: Span): Hit["band"] {
  return { title: "Range", span };
}
