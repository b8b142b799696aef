// Keeps the timeline's two canvases in step with the view. A move is drawn at once from the last picture, and again
// when the server's new one comes.

import type { Call, RequestPicture, Thread, TimelineFacts } from "../answers";
import { messageOf, queryOf } from "../api";
import { drawOutline, hatch, penFor, ROW } from "../canvas";
import type { Context } from "../context";
import { clamp } from "../format";
import { hasScrolledFrom } from "../hooks";
import { adjust, currentState, drift, timelineScopeOf } from "../state";
import type { Span } from "../types";
import { type Easel, paintBand, paintBodies, paintDetails, paintMarks, paintWindow, xOf } from "./paint";
import { type DrawnCall, fetchPicture, type Picture, type Strip, spansOf } from "./picture";
import { paintRequest } from "./request";
import { MINIMAP_CALLS, paintRuler, RULER, ticks } from "./ruler";
import {
  FOLDED_MARGIN,
  folding,
  HEADER,
  layOut,
  MARKS,
  offsetOf,
  scrollAt,
  scrollTopOf,
  squeezed,
  type Track,
  wishFor,
} from "./tracks";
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
  /** As they were last seen in the URL, or put there. */
  private known: { scroll: string | null; call: string | null } = { scroll: null, call: null };
  private placedTop = 0;
  private mustReveal = false;
  /** The selected call is the one that the URL names, under its filters. */
  private isSelectedCurrent = false;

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
  follow(context: Context, threads: Thread[], selected: Call | undefined, isCurrent: boolean): void {
    const state = currentState();
    const scope = queryOf(timelineScopeOf(state));
    if (scope !== this.asked.scope) this.rows.clear();
    const [shown, wanted] = [stateOf(this.span), spanOf(this.facts, state)];
    if (shown.start !== state.start || shown.end !== state.end) this.span = wanted;
    if (state.scroll !== this.known.scroll) this.mustReveal = state.scroll === null;
    else if (state.call !== this.known.call || scope !== this.asked.scope) this.mustReveal = true;
    this.known = { scroll: state.scroll, call: state.call };
    this.isSelectedCurrent = isCurrent;
    [this.context, this.threads, this.selected, this.asked.scope] = [context, threads, selected, scope];
    this.layOut();
    this.update();
  }

  /** The page has made room for the tracks. */
  afterLayout(): void {
    const { scroller } = this.elements;
    if (hasScrolledFrom(scroller, this.placedTop)) this.noteScroll();
    const top = scrollTopOf(this.tracks, this.known.scroll);
    if (Math.abs(scroller.scrollTop - top) >= 1) scroller.scrollTop = top;
    this.placedTop = scroller.scrollTop;
    if (this.mustReveal && this.isSelectedCurrent && this.selected) this.reveal(this.selected);
    this.update();
  }

  /** A move that the layout made is not the user's, and leaves the URL alone. */
  noteScroll(): void {
    const { scrollTop } = this.elements.scroller;
    if (scrollTop !== this.placedTop) {
      this.placedTop = scrollTop;
      this.known.scroll = scrollAt(this.tracks, scrollTop);
      drift({ scroll: this.known.scroll });
    }
    this.update();
  }

  private reveal(call: Call): void {
    const { scroller } = this.elements;
    const track = this.tracks.find(({ thread }) => thread.index === call.thread);
    if (track?.isFolded) adjust(folding(track.thread, false));
    if (!track || track.isFolded) return;
    const y = track.top + HEADER + MARKS + call.row * ROW;
    if (y + ROW > scroller.scrollHeight) return;
    const isInSight = y >= scroller.scrollTop + HEADER + MARKS && y + ROW <= scroller.scrollTop + scroller.clientHeight;
    if (!isInSight) scroller.scrollTop = y - scroller.clientHeight / 3;
    this.mustReveal = false;
    this.noteScroll();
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
        Math.ceil(((offsetOf(thread, this.known.scroll) ?? 0) + 1 - HEADER - MARKS) / ROW),
      );
    this.tracks = layOut(this.threads, rowsOf, currentState(), this.elements.scroller.clientHeight);
    this.report({ tracks: this.tracks, isDraft: this.isDraft() });
  }

  private isDraft(): boolean {
    return [...(this.picture?.strips.values() ?? [])].some(({ isDraft }) => isDraft);
  }

  inSight(): Track[] {
    const { scrollTop, clientHeight } = this.elements.scroller;
    return this.tracks.filter(({ top, height }) => top + height > scrollTop && top < scrollTop + clientHeight);
  }

  private questions() {
    const { scrollTop, clientHeight } = this.elements.scroller;
    const [tracks, shift] = [this.inSight(), shiftFor(this.span, this.width)];
    const wishes = tracks.map((track) => wishFor(track, shift, scrollTop, clientHeight));
    const small = tracks.slice(0, 1).map(({ thread, rows }) => {
      return squeezed(thread.index, rows, shiftFor(wholeSpan(this.facts), this.width), MINIMAP_CALLS);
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
    const { pen, theme, width } = easel;
    const trackTop = track.top - this.elements.scroller.scrollTop;
    pen.save();
    pen.beginPath();
    pen.rect(0, trackTop, width, track.height);
    pen.clip();
    if (track.isFolded) {
      const room = track.height - FOLDED_MARGIN;
      if (strip.rows <= room) paintBodies(easel, strip, trackTop + 1, Math.floor(room / strip.rows));
      paintMarks(easel, strip, trackTop + track.height - MARKS);
    } else {
      const top = trackTop + HEADER + MARKS;
      if (strip.stride === 1) this.paintCalls(easel, strip, top, height);
      // Like the thread's name, its marks stay in sight while its calls scroll by.
      const marksTop = Math.max(top - MARKS, HEADER);
      pen.fillStyle = theme.page;
      pen.fillRect(0, marksTop, width, MARKS);
      paintMarks(easel, strip, marksTop);
    }
    pen.restore();
  }

  private paintCalls(easel: Easel, strip: Strip, top: number, height: number): void {
    paintBodies(easel, strip, top, ROW);
    paintDetails(easel, strip, top, height);
    for (const [call, weight] of [[this.hovered, 1] as const, [this.selected, 2] as const]) {
      if (call?.thread !== strip.thread) continue;
      const left = xOf(easel, call.start);
      drawOutline(easel.pen, left, top + call.row * ROW, xOf(easel, call.end) - left, easel.theme.text, weight);
    }
  }
}
