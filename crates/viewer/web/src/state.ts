// The view, which lives in the URL's fragment so that reload and Back work.

import { useEffect, useState } from "preact/hooks";
import type { Scope } from "./answers";
import { queryOf } from "./api";

export interface State extends Scope {
  view: string | null;
  /** Which snapshot of a running JVM the ids belong to. */
  edition: number | null;
  clock: string | null;
  search: string | null;
  /** The stretch that the timeline shows. */
  start: number | null;
  end: number | null;
  /** The thread at the top of the timeline, a dot, and how many of its pixels are above the screen. */
  scroll: string | null;
  /** The threads that were folded and unfolded by hand. */
  folded: string[];
  unfolded: string[];
  /** How far a table or a flame graph is scrolled. */
  top: number | null;
  /** The paths to the deepest unfolded rows of a tree. */
  open: string[];
  call: string | null;
  /** The number of the one request or test that the timeline shows. */
  request: number | null;
  method: number | null;
  /** The number of the object that is open in a heap dump. */
  object: number | null;
  /** The item that is open in a view of allocations, classes or compiled code. */
  item: string | null;
  /** Method ids from the flame graph's root, with dots between. */
  path: string | null;
  flame: string | null;
  weight: string | null;
  sort: string | null;
}

function parse(fragment: string): State {
  const query = new URLSearchParams(fragment);
  const number = (name: string) => {
    const value = Number(query.get(name) || Number.NaN);
    return value >= 0 && Number.isFinite(value) ? value : null;
  };
  return {
    view: query.get("view"),
    edition: number("edition"),
    thread: query.getAll("thread"),
    focus: query.getAll("focus"),
    hide: query.getAll("hide"),
    label: query.getAll("label"),
    from: number("from"),
    until: number("until"),
    clock: query.get("clock"),
    search: query.get("search"),
    start: number("start"),
    end: number("end"),
    scroll: query.get("scroll"),
    folded: query.getAll("folded"),
    unfolded: query.getAll("unfolded"),
    top: number("top"),
    open: query.getAll("open"),
    call: query.get("call"),
    request: number("request"),
    method: number("method"),
    object: number("object"),
    item: query.get("item"),
    path: query.get("path"),
    flame: query.get("flame"),
    weight: query.get("weight"),
    sort: query.get("sort"),
  };
}

const SETTLE_MS = 150;
const listeners = new Set<(state: State) => void>();
let current = parse(location.hash.slice(1));
let unwritten: ReturnType<typeof setTimeout> | undefined;

function publish(state: State): void {
  current = state;
  for (const listener of listeners) listener(state);
}

function write(): void {
  clearTimeout(unwritten);
  unwritten = undefined;
  history.replaceState(null, "", link({}));
}

addEventListener("popstate", () => {
  const state = parse(location.hash.slice(1));
  // The ids of an earlier snapshot would name other things in this one.
  if (state.edition === current.edition) publish(state);
  write();
});

export function currentState(): State {
  return current;
}

/** A position means nothing once other rows are shown, so it goes with the change that replaces them. */
function changed(change: Partial<State>): State {
  const alters = (...keys: (keyof State)[]) =>
    keys.some((key) => key in change && `${change[key]}` !== `${current[key]}`);
  const hasOtherCalls = alters("thread", "focus", "hide", "label", "request");
  return {
    ...current,
    ...(hasOtherCalls && { scroll: null, top: null, open: [] }),
    ...(alters("view") && { top: null, open: [] }),
    ...(alters("path", "flame", "search", "sort") && { top: null }),
    ...change,
  };
}

export function link(change: Partial<State>): string {
  return `#${queryOf({ ...changed(change) })}`;
}

/** A step that Back undoes. */
export function go(change: Partial<State>): void {
  if (unwritten !== undefined) write();
  if (link(change) !== link({})) history.pushState(null, "", link(change));
  publish(changed(change));
}

/** A change that is no step of its own, such as a keystroke. */
export function adjust(change: Partial<State>): void {
  publish(changed(change));
  write();
}

/** The same for a change at every frame, which its maker draws. Browsers limit how often the URL may change. */
export function drift(change: Partial<State>): void {
  current = { ...current, ...change };
  clearTimeout(unwritten);
  unwritten = setTimeout(write, SETTLE_MS);
}

export function onState(listener: (state: State) => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useViewState(): State {
  const [, redraw] = useState(current);
  useEffect(() => {
    redraw(current);
    return onState(redraw);
  }, []);
  return current;
}

export function scopeOf({ thread, focus, hide, label, from, until }: State) {
  return { thread, focus, hide, label, from, until };
}

/** The timeline shades the range and is not cut to it. */
export function timelineScopeOf({ thread, focus, hide, label, request }: State) {
  return { thread, focus, hide, label: request === null ? label : [`#${request}`] };
}

let isFirstVisit = current.view === null;

/** True once, for the address that `view` printed. After a reload or Back, the URL says what to show. */
export function takeFirstVisit(): boolean {
  const was = isFirstVisit;
  isFirstVisit = false;
  return was;
}
