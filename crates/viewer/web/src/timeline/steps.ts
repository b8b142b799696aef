// Ways to get to a call.

import type { Call, TimelineFacts } from "../answers";
import { ask, type Question } from "../api";
import { currentState, go, timelineScopeOf } from "../state";
import type { Span } from "../types";
import type { DrawnCall } from "./picture";
import { around, inside, spanOf, stateOf } from "./viewport";

/** A call narrower than this share of the screen is zoomed to. */
const LEAST_SHARE = 1 / 200;

function askCall(name: "call" | "search" | "neighbour", question: Question): Promise<Call | null> {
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

export function stepToMatch(facts: TimelineFacts, backward: boolean): Promise<boolean> {
  return inTurn(async () => {
    const [from, [start, end]] = [await selectedCall(), spanOf(facts, currentState())];
    const at = from?.start ?? (backward ? Math.ceil(end) : Math.floor(start));
    const { search: text, from: first, until: last } = currentState();
    const call = await askCall("search", { text, first, last, at, after: from?.id, backward });
    if (call) bringIntoView(facts, call);
    return call !== null;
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

export function selectCallAt(drawn: DrawnCall): Promise<void> {
  return inTurn(async () => go({ call: (await askCall("call", placeOf(drawn)))?.id ?? null }));
}

/** Opens the timeline at a call. */
export async function showCallAt(facts: TimelineFacts, place: Omit<DrawnCall, "row">): Promise<void> {
  const call = await askCall("call", placeOf(place));
  const span = around(facts, [place.start, place.end]);
  go({ view: "timeline", call: call?.id ?? null, scroll: null, ...stateOf(span) });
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
