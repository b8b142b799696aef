// The search box, and the filters that every view obeys.

import { useRef, useState } from "preact/hooks";
import { ask, isStandalone, messageOf } from "../api";
import type { Context } from "../context";
import { useFinder } from "../finder";
import { duration, moment } from "../format";
import { useAnswer, useShortcuts } from "../hooks";
import { adjust, currentState, go, type State } from "../state";
import { Choice } from "./choice";
import { addPattern } from "./link";

const CLOCK_TITLES = { wall: "Wall", cpu: "CPU" };

export function FilterBar(context: Context & { isOnTimeline: boolean; offersClocks: boolean }) {
  const { trace, clock, offersClocks } = context;
  const clocks = trace.clocks.map((clock) => [clock, CLOCK_TITLES[clock]] as const);
  return (
    <div class="filters">
      <Search {...context} />
      {!isStandalone && <PatternBox kind="focus" title="Focus" example="com.acme.**" />}
      {!isStandalone && <PatternBox kind="hide" title="Hide" example="java.**" />}
      <Chips {...context} />
      {clock && offersClocks && (
        <Choice label="Clock" options={clocks} value={clock} onChoose={(clock) => go({ clock })} />
      )}
    </div>
  );
}

function Search({ state }: Context) {
  const box = useRef<HTMLInputElement>(null);
  const finder = useFinder();
  const step = (backward: boolean) => currentState().search && finder?.step?.(backward);
  useShortcuts({ "/": () => box.current?.select(), n: () => step(false), p: () => step(true) });
  const onKey = (event: KeyboardEvent) => {
    if (event.key === "Enter") step(event.shiftKey);
    if (event.key !== "Escape") return;
    adjust({ search: null });
    box.current?.blur();
  };
  return (
    <div class="search">
      <input
        ref={box}
        type="search"
        aria-label="Search"
        placeholder="Search  /"
        value={state.search ?? ""}
        onInput={() => adjust({ search: box.current?.value || null })}
        onKeyDown={onKey}
      />
      {state.search && finder?.step && (
        <>
          <button type="button" aria-label="Previous match" onClick={() => step(true)}>
            ‹
          </button>
          <button type="button" aria-label="Next match" onClick={() => step(false)}>
            ›
          </button>
        </>
      )}
      {state.search && finder && (
        <output class="faint" aria-label="Matches">
          {finder.status}
        </output>
      )}
    </div>
  );
}

function PatternBox({ kind, title, example }: { kind: "focus" | "hide"; title: string; example: string }) {
  const box = useRef<HTMLInputElement>(null);
  const [problem, setProblem] = useState("");
  const submit = (event: Event) => {
    event.preventDefault();
    const input = box.current;
    const pattern = input?.value.trim();
    if (!input || !pattern) return;
    // Every question checks its filters, and this one costs nothing else.
    ask("progress", { [kind]: pattern }).then(
      () => {
        input.value = "";
        input.blur();
        addPattern(kind, [pattern]);
      },
      (error) => setProblem(messageOf(error)),
    );
  };
  return (
    <form class="pattern" onSubmit={submit}>
      <input ref={box} aria-label={title} placeholder={`${title}: ${example}`} onInput={() => setProblem("")} />
      {problem && <p role="alert">{problem}</p>}
    </form>
  );
}

function Chips({ state, isOnTimeline }: Context & { isOnTimeline: boolean }) {
  const { from, until } = state;
  const threads = useAnswer("threads", state.thread.length > 0 && !isStandalone ? { thread: state.thread } : null);
  const threadName = (key: string) => threads.value?.rows.find((thread) => thread.key === key)?.name || key;
  const listed = (kind: "thread" | "focus" | "hide" | "label", text: (value: string) => string) =>
    state[kind].map((value): [string, Partial<State>] => [
      text(value),
      { [kind]: state[kind].filter((other) => other !== value), path: null, request: null },
    ]);
  const chips = [
    ...listed("thread", (key) => `Thread ${threadName(key)}`),
    ...listed("label", (text) => `Label ${text}`),
    ...listed("focus", (pattern) => `Focus ${pattern}`),
    ...listed("hide", (pattern) => `Hide ${pattern}`),
  ];
  if (state.request !== null && isOnTimeline) chips.push([`Only #${state.request}`, { request: null }]);
  if (from !== null || until !== null) {
    const length = until === null ? null : until - (from ?? 0);
    const start = moment(from ?? 0, (length ?? 0) / 100);
    chips.push([`Range ${length === null ? "" : duration(length)} from ${start}`, { from: null, until: null }]);
  }
  return (
    <ul class="chips" aria-label="Filters">
      {chips.map(([text, without]) => (
        <li key={text} title={text}>
          <span>{text}</span>
          {!isStandalone && (
            <button type="button" aria-label={`Remove ${text}`} onClick={() => go(without)}>
              ×
            </button>
          )}
        </li>
      ))}
    </ul>
  );
}
