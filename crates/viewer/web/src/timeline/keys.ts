// The keys that select calls. Those that move the view are in input.ts.

import type { RefObject } from "preact";
import type { Call, TimelineFacts } from "../answers";
import { ROW } from "../canvas";
import { useShortcuts } from "../hooks";
import { adjust, currentState, go } from "../state";
import { rangeOf } from "./call";
import type { Chart } from "./chart";
import { selectInSight, stepInRow, stepToCallee, stepToCaller } from "./steps";
import { ALL_THREADS, HEADER } from "./tracks";
import { around, stateOf } from "./viewport";

/** Of the threads that have no call on screen, only so many are passed over at one key. */
const MOST_THREADS_TRIED = 50;

export function foldAll(): void {
  adjust({ folded: [ALL_THREADS], unfolded: [], scroll: "top" });
}

/** Each thread's highest row that is on screen. */
function rowsInSight(chart: Chart): [number, number][] {
  const { scrollTop } = chart.elements.scroller;
  const rowOf = (top: number) => (scrollTop - top > HEADER ? Math.ceil((scrollTop - top) / ROW) : 0);
  return chart.inSight().map(({ thread, top }) => [thread.index, rowOf(top)]);
}

export function useKeys(
  facts: TimelineFacts,
  chart: RefObject<Chart | null>,
  selected: Call | undefined,
  fail: (error: unknown) => void,
): void {
  const fit = () => {
    const { from, until } = currentState();
    const [start, end] = selected ? [selected.start, selected.end] : [from ?? facts.start, until ?? facts.end];
    go(stateOf(around(facts, [start, end])));
  };
  const fromSelected = (step: () => Promise<void>) => () => {
    const rows = currentState().call === null && chart.current && rowsInSight(chart.current);
    (rows ? selectInSight(facts, rows) : step()).catch(fail);
  };
  const toThread = (backward: boolean) =>
    fromSelected(() => {
      const threads = chart.current?.tracks.map(({ thread }) => thread.index) ?? [];
      const inOrder = backward ? threads.toReversed() : threads;
      const next = inOrder.slice(inOrder.indexOf(selected?.thread ?? -1) + 1).slice(0, MOST_THREADS_TRIED);
      return selectInSight(
        facts,
        next.map((thread) => [thread, 0]),
      );
    });
  const previous = fromSelected(() => stepInRow(facts, true));
  const next = fromSelected(() => stepInRow(facts, false));
  const up = fromSelected(stepToCaller);
  useShortcuts({
    f: fit,
    0: () => go({ start: null, end: null }),
    m: () => selected && go(rangeOf(facts, selected) ?? {}),
    c: foldAll,
    ",": previous,
    ".": next,
    u: up,
    arrowleft: previous,
    arrowright: next,
    arrowup: up,
    arrowdown: fromSelected(() => stepToCallee(facts, () => chart.current?.picture)),
    "[": toThread(true),
    "]": toThread(false),
    escape: () => go(currentState().call === null ? { from: null, until: null } : { call: null }),
  });
}
