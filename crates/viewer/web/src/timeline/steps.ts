// Ways to get to a call.

import type { Call, TimelineFacts } from "../answers";
import { ask, type Question } from "../api";
import { currentState, go, timelineScopeOf } from "../state";
import type { Span } from "../types";
import { type DrawnCall, eachCall, type Picture } from "./picture";
import { around, inside, spanOf, stateOf } from "./viewport";

/** A call narrower than this share of the screen is zoomed to. */
const LEAST_SHARE = 1 / 200;

function askCall(name: "call" | "search" | "neighbour" | "unwound", question: Question): Promise<Call | null> {
  return ask(name, { ...timelineScopeOf(currentState()), ...question });
}

export function placeOf({ thread, ...rest }: Omit<DrawnCall, "row">): Question {
  return { track: thread, ...rest };
}

let latest: Promise<unknown> = Promise.resolve();

/** Each step starts where the one before ended, however fast the keys come. */
function inTurn<T>(step: () => Promise<T>): Promise<T> {
  const result = latest.then(step, step);
  latest = result;
  return result;
}

function selectedCall(): Promise<Call | null> {
  const { call } = currentState();
  return call === null ? Promise.resolve(null) : askCall("call", { id: call });
}

/** Selects a call, and moves the view only as far as is needed to see it. */
function bringIntoView(facts: TimelineFacts, call: Call): void {
  const [start, end] = spanOf(facts, currentState());
  const [length, took] = [end - start, call.end - call.start];
  let span = [start, end] as const;
  if (took < length * LEAST_SHARE) span = around(facts, [call.start - 4 * took, call.end + 4 * took]);
  else if (took > length) span = call.end < start || call.start > end ? around(facts, [call.start, call.end]) : span;
  else if (call.start < start || call.end > end) {
    span = inside(facts, [(call.start + call.end - length) / 2, (call.start + call.end + length) / 2]);
  }
  go({ call: call.id, ...stateOf(span) });
}

export function stepToMatch(facts: TimelineFacts, backward: boolean): Promise<void> {
  return inTurn(async () => {
    const [from, [start, end]] = [await selectedCall(), spanOf(facts, currentState())];
    const at = from?.start ?? (backward ? Math.ceil(end) : Math.floor(start));
    const { search: text, from: first, until: last } = currentState();
    const call = await askCall("search", { text, first, last, at, after: from?.id, backward });
    if (call) bringIntoView(facts, call);
  });
}

export function stepInRow(facts: TimelineFacts, backward: boolean): Promise<void> {
  return inTurn(async () => {
    const from = await selectedCall();
    const place = from && { track: from.thread, row: from.row, at: from.start, after: from.id };
    const call = place && (await askCall("neighbour", { ...place, backward }));
    if (call) bringIntoView(facts, call);
  });
}

export function stepToCaller(): Promise<void> {
  return inTurn(async () => {
    const caller = (await selectedCall())?.callers[0];
    if (caller) go({ call: caller[0] });
  });
}

/** The call of a row that is at the middle of `span`, or else one near that. */
async function callWithin(track: number, row: number, [start, end]: Span): Promise<Call | null> {
  const place = { track, row, at: Math.floor((start + end) / 2) };
  const before = await askCall("neighbour", { ...place, backward: true });
  if (before && before.end >= start) return before;
  const after = await askCall("neighbour", place);
  return after && after.start <= end ? after : null;
}

/** Selects a call that is on screen, in the first of these rows that has one. */
export function selectInSight(facts: TimelineFacts, rows: [track: number, row: number][]): Promise<void> {
  return inTurn(async () => {
    for (const [track, row] of rows) {
      const call = await callWithin(track, row, spanOf(facts, currentState()));
      if (call) return go({ call: call.id });
    }
  });
}

/** To the callee that fills most of the screen. */
export function stepToCallee(facts: TimelineFacts, picture: () => Picture | undefined): Promise<void> {
  return inTurn(async () => {
    const from = await selectedCall();
    if (!from) return;
    const [start, end] = spanOf(facts, currentState());
    const strip = picture()?.strips.get(from.thread);
    let [widest, most]: [DrawnCall | undefined, number] = [undefined, 0];
    if (strip) {
      eachCall(strip, (first, last, method, row) => {
        const shown = Math.min(last, end) - Math.max(first, start);
        if (row !== from.row + 1 || first < from.start || last > from.end || shown <= most) return;
        [widest, most] = [{ thread: from.thread, start: first, end: last, method, row }, shown];
      });
    }
    const next = { track: from.thread, row: from.row + 1, at: from.start, after: from.id };
    const call = await (widest ? askCall("call", placeOf(widest)) : askCall("neighbour", next));
    if (call?.callers[0]?.[0] === from.id) bringIntoView(facts, call);
  });
}

export function selectUnwound(facts: TimelineFacts, track: number, at: number): Promise<void> {
  return inTurn(async () => {
    const call = await askCall("unwound", { track, at });
    if (call) bringIntoView(facts, call);
  });
}

export function selectCallAt(drawn: DrawnCall): Promise<void> {
  return inTurn(async () => go({ call: (await askCall("call", placeOf(drawn)))?.id ?? null }));
}

/** Opens the timeline at a call. */
export async function showCallAt(facts: TimelineFacts, place: Omit<DrawnCall, "row">, move = go): Promise<void> {
  const call = await askCall("call", placeOf(place));
  const span = around(facts, [place.start, place.end]);
  move({ view: "timeline", call: call?.id ?? null, scroll: null, ...stateOf(span) });
}

/** Keeps only the calls under a label, and opens the timeline at the first call of one stretch with that label. */
export async function showLabel(
  facts: TimelineFacts,
  key: string,
  request: number | null,
  track: number,
  span: Span,
): Promise<void> {
  const label = [key];
  const first = await askCall("neighbour", { label, track, row: 0, at: span[0] }).catch(() => null);
  const call = first && first.start <= span[1] ? first.id : null;
  go({ view: "timeline", label, request, call, scroll: null, sort: null, ...stateOf(around(facts, span)) });
}
