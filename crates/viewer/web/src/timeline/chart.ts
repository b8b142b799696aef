// Keeps the timeline's two canvases in step with the view. A move is drawn at once from the last picture, and again
// when the server's new one comes.

import type { Call, RequestPicture, Thread, TimelineFacts } from "../answers";
import { messageOf, queryOf } from "../api";
import { drawOutline, hatch, penFor, ROW } from "../canvas";
import type { Context } from "../context";
import { clamp } from "../format";
import { adjust, currentState, drift, timelineScopeOf } from "../state";
import type { Span } from "../types";
import { type Easel, paintBand, paintBodies, paintDetails, paintMarks, paintWindow, xOf } from "./paint";
import { type DrawnCall, fetchPicture, type Picture, type Strip, spansOf } from "./picture";
import { paintRequest } from "./request";
import { paintRuler, RULER, ticks } from "./ruler";
import { FOLDED, HEADER, layOut, MARKS, squeezed, type Track, wishFor } from "./tracks";
import { inside, shiftFor, spanOf, stateOf, wholeSpan } from "./viewport";

const DRAFT_RETRY_MS = 300;

export interface Elements {
  ruler: HTMLCanvasElement;
  canvas: HTMLCanvasElement;
  scroller: HTMLElement;
}

export interface Status {
  tracks: Track[];
  isDraft: boolean;
  error?: string;
}

export class Chart {
  span: Span;
  tracks: Track[] = [];
  picture: Picture | undefined;
  /** The range that is being dragged out. */
  dragged: Span | undefined;
  hovered: DrawnCall | undefined;
  request: RequestPicture | undefined;
  private selected: Call | undefined;
  private threads: Thread[] = [];
  private minimap: Strip | undefined;
  private readonly rows = new Map<number, number>();
  /** The questions behind the pictures that are held. */
  private readonly asked = { scope: "", picture: "", minimap: "" };
  private isAsking = false;
  private isClosed = false;
  private frame = 0;
  private movedAt: number | undefined;
  private wantedScroll: number | null = currentState().scroll;
  private mustReveal = this.wantedScroll === null;

  constructor(
    readonly elements: Elements,
    readonly facts: TimelineFacts,
    private context: Context,
    private readonly report: (status: Status) => void,
  ) {
    this.span = spanOf(facts, context.state);
  }

  close(): void {
    this.isClosed = true;
    cancelAnimationFrame(this.frame);
  }

  get width(): number {
    return this.elements.scroller.clientWidth;
  }

  /** Follows the URL, the theme and the server's list of threads. */
  follow(context: Context, threads: Thread[], selected: Call | undefined): void {
    const state = currentState();
    const scope = queryOf(timelineScopeOf(state));
    if (scope !== this.asked.scope) this.rows.clear();
    const [shown, wanted] = [stateOf(this.span), spanOf(this.facts, state)];
    if (shown.start !== state.start || shown.end !== state.end) this.span = wanted;
    this.mustReveal ||= this.selected !== undefined && selected?.id !== this.selected.id;
    this.mustReveal ||= selected === undefined && state.call === null;
    [this.context, this.threads, this.selected, this.asked.scope] = [context, threads, selected, scope];
    this.layOut();
    this.update();
  }

  /** The page has made room for the tracks. */
  afterLayout(): void {
    const { scroller } = this.elements;
    if (this.wantedScroll !== null && this.tracks.length > 0) {
      scroller.scrollTop = this.wantedScroll;
      if (this.picture) this.wantedScroll = null;
    }
    const { selected } = this;
    const track = this.tracks.find(({ thread }) => thread.index === selected?.thread);
    if (selected && track && this.mustReveal) {
      if (track.isFolded) {
        flip(track.thread);
        return;
      }
      const y = track.top + HEADER + MARKS + selected.row * ROW;
      if (y + ROW > scroller.scrollHeight) return;
      const isInSight =
        y >= scroller.scrollTop + HEADER + MARKS && y + ROW <= scroller.scrollTop + scroller.clientHeight;
      if (!isInSight) scroller.scrollTop = y - scroller.clientHeight / 3;
      this.mustReveal = false;
    }
    this.update();
  }

  moveTo(span: Span): void {
    this.span = inside(this.facts, span);
    this.movedAt ??= performance.now();
    drift(stateOf(this.span));
    this.update();
  }

  timeAt(x: number): number {
    return this.span[0] + (clamp(x, 0, this.width) / this.width) * (this.span[1] - this.span[0]);
  }

  /** Draws at the next frame, and asks for a new picture if the one held does not fit. */
  update(): void {
    this.frame ||= requestAnimationFrame(() => this.paint());
    if (this.isAsking || this.isClosed || this.width === 0) return;
    this.isAsking = true;
    this.ask().then(
      (hasAsked) => {
        this.isAsking = false;
        if (hasAsked) this.update();
      },
      (error) => {
        this.isAsking = false;
        // It is asked again when the view changes.
        const { picture, minimap } = this.questions();
        Object.assign(this.asked, { picture, minimap });
        this.report({ tracks: this.tracks, isDraft: false, error: messageOf(error) });
      },
    );
  }

  private layOut(): void {
    const { selected } = this;
    const { focus, hide, label } = timelineScopeOf(currentState());
    const isFiltered = focus.length + hide.length + label.length > 0;
    const rowsOf = (thread: Thread) =>
      Math.max(
        this.rows.get(thread.index) ?? (isFiltered ? 1 : thread.depth),
        selected?.thread === thread.index ? selected.row + 1 : 0,
      );
    this.tracks = layOut(this.threads, rowsOf, currentState().flipped);
    this.report({ tracks: this.tracks, isDraft: this.isDraft() });
  }

  private isDraft(): boolean {
    return [...(this.picture?.strips.values() ?? [])].some(({ isDraft }) => isDraft);
  }

  private inSight(): Track[] {
    const { scrollTop, clientHeight } = this.elements.scroller;
    return this.tracks.filter(({ top, height }) => top + height > scrollTop && top < scrollTop + clientHeight);
  }

  private questions() {
    const { scrollTop, clientHeight } = this.elements.scroller;
    const [tracks, shift] = [this.inSight(), shiftFor(this.span, this.width)];
    const wishes = tracks.map((track) => wishFor(track, shift, scrollTop, clientHeight));
    const small = tracks.slice(0, 1).map(({ thread, rows }) => {
      return squeezed(thread.index, rows, shiftFor(wholeSpan(this.facts), this.width));
    });
    const picture = JSON.stringify([this.asked.scope, this.span, wishes]);
    return { wishes, small, picture, minimap: JSON.stringify([this.asked.scope, small]) };
  }

  private async ask(): Promise<boolean> {
    const [scope, askedScope] = [timelineScopeOf(currentState()), this.asked.scope];
    // Anything that moves while this waits its turn is seen below, or by the next round.
    await Promise.resolve();
    const { wishes, small, picture, minimap } = this.questions();
    if (wishes.length > 0 && picture !== this.asked.picture) {
      const wasDraft = this.isDraft();
      this.picture = await fetchPicture(scope, this.span, wishes);
      this.asked.picture = picture;
      const strips = askedScope === this.asked.scope ? [...this.picture.strips.values()] : [];
      const deeper = strips.filter(({ thread, depth }) => depth > (this.rows.get(thread) ?? -1));
      for (const { thread, depth } of deeper) this.rows.set(thread, depth);
      if (deeper.length > 0 || wasDraft !== this.isDraft()) this.layOut();
      if (this.isDraft()) this.retry("picture");
    } else if (small.length > 0 && minimap !== this.asked.minimap) {
      [this.minimap] = (await fetchPicture(scope, wholeSpan(this.facts), small)).strips.values();
      this.asked.minimap = minimap;
      if (this.minimap?.isDraft) this.retry("minimap");
    } else {
      return false;
    }
    return true;
  }

  private retry(which: "picture" | "minimap"): void {
    const question = this.asked[which];
    setTimeout(() => {
      if (this.asked[which] === question) this.asked[which] = "";
      this.update();
    }, DRAFT_RETRY_MS);
  }

  private paint(): void {
    this.frame = 0;
    const { ruler, canvas, scroller } = this.elements;
    const { theme, names, trace } = this.context;
    const [width, height, { from, until, search }] = [this.width, scroller.clientHeight, currentState()];
    const [pen, rulerPen] = [penFor(canvas, width, height, theme), penFor(ruler, width, RULER, theme)];
    if (!pen || !rulerPen || width === 0) return;
    const { isSampled } = trace;
    const easel: Easel = { pen, width, span: this.span, theme, names, matching: names.matching(search), isSampled };
    const gcPauses = spansOf(this.picture?.gcPauses ?? new Float64Array(), 2).map(([start, end]): Span => [start, end]);
    paintRuler({ ...easel, pen: rulerPen }, this.facts, this.minimap, gcPauses);

    pen.fillStyle = theme.line;
    for (const time of ticks(easel).times) pen.fillRect(Math.round(xOf(easel, time)), 0, 1, height);
    for (const track of this.inSight()) this.paintTrack(easel, track, height);
    if (this.request) paintRequest(easel, this.request, this.tracks, scroller.scrollTop);
    for (const pause of gcPauses) paintBand(easel, pause, theme.gc, height, 0.2);
    for (const paused of this.facts.paused) paintBand(easel, paused, hatch(pen, theme.faint), height);
    const range = this.dragged ?? ((from ?? until) === null ? undefined : ([from ?? 0, until ?? Infinity] as const));
    if (range) paintWindow(easel, range, height);

    const isCurrent = this.picture !== undefined && this.questions().picture === this.asked.picture;
    canvas.dataset.picture = !isCurrent ? "stale" : this.isDraft() ? "draft" : "exact";
    if (isCurrent && this.movedAt !== undefined) {
      // For the benchmark and the browser's own profiler.
      performance.clearMeasures("redraw");
      performance.measure("redraw", { start: this.movedAt });
      this.movedAt = undefined;
    }
  }

  private paintTrack(easel: Easel, track: Track, height: number): void {
    const strip = this.picture?.strips.get(track.thread.index);
    if (!strip) return;
    const top = track.top - this.elements.scroller.scrollTop + HEADER + MARKS;
    const { pen, theme } = easel;
    pen.save();
    pen.beginPath();
    pen.rect(0, top - MARKS, easel.width, track.height - HEADER);
    pen.clip();
    if (track.isFolded) {
      if (strip.rows <= FOLDED) paintBodies(easel, strip, top, Math.floor(FOLDED / strip.rows));
    } else if (strip.stride === 1) {
      paintBodies(easel, strip, top, ROW);
      paintDetails(easel, strip, top, height);
      for (const [call, weight] of [[this.hovered, 1] as const, [this.selected, 2] as const]) {
        if (call?.thread !== track.thread.index) continue;
        const left = xOf(easel, call.start);
        drawOutline(pen, left, top + call.row * ROW, xOf(easel, call.end) - left, theme.text, weight);
      }
    }
    // Like the thread's name, its marks stay in sight while its calls scroll by.
    paintMarks(easel, strip, Math.max(top - MARKS, HEADER));
    pen.restore();
  }
}

/** Folds or unfolds. */
export function flip(thread: Thread): void {
  const [{ flipped }, key] = [currentState(), String(thread.index)];
  adjust({ flipped: flipped.includes(key) ? flipped.filter((other) => other !== key) : [...flipped, key] });
}
