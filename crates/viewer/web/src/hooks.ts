import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Answers } from "./answers";
import { ask, messageOf, type Question, queryOf } from "./api";
import { currentState, drift } from "./state";

export interface Pending<T> {
  /** The answer to an earlier question while `isStale`. */
  value: T | undefined;
  error: string | undefined;
  isStale: boolean;
}

/**
 * Asks whenever the question changes, and not at all for null. A question may cost a pass over the trace, so only one is
 * under way at a time, and those that were overtaken meanwhile are never asked.
 */
export function useAnswer<Name extends keyof Answers>(name: Name, question: Question | null): Pending<Answers[Name]> {
  const key = question && `${name}?${queryOf(question)}`;
  const [answer, setAnswer] = useState<{ key: string | null; value?: Answers[Name]; error?: string }>({ key: null });
  const isAsking = useRef(false);
  useLayoutEffect(() => {
    if (question === null || key === answer.key || isAsking.current) return;
    isAsking.current = true;
    ask(name, question)
      .then(
        (value) => ({ key, value }),
        (error) => ({ key, error: messageOf(error) }),
      )
      .then((outcome) => {
        isAsking.current = false;
        setAnswer(outcome);
      });
  });
  if (question === null) return { value: undefined, error: undefined, isStale: false };
  return { value: answer.value, error: key === answer.key ? answer.error : undefined, isStale: key !== answer.key };
}

/** Without its scroll bars. */
export function useSize(element: RefObject<HTMLElement | null>): { width: number; height: number } {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return;
    const measure = () => setSize({ width: target.clientWidth, height: target.clientHeight });
    const observer = new ResizeObserver(measure);
    measure();
    observer.observe(target);
    return () => observer.disconnect();
  }, [element]);
  return size;
}

/**
 * Keeps an element's scroll position in the URL, and goes back to it as its content grows. Call the result at each
 * scroll event, and after scrolling from code.
 */
export function useKeptScroll(element: RefObject<HTMLElement | null>, isKept: boolean): () => void {
  const placed = useRef(0);
  useLayoutEffect(() => {
    const target = element.current;
    if (!target || !isKept || hasScrolledFrom(target, placed.current)) return;
    const top = currentState().top ?? 0;
    if (Math.abs(target.scrollTop - top) >= 1) target.scrollTop = top;
    placed.current = target.scrollTop;
  });
  return () => {
    const top = element.current?.scrollTop ?? 0;
    if (isKept && top !== placed.current) drift({ top: Math.round(top) });
    placed.current = top;
  };
}

/** The user has, and the event has yet to come. Content that shrinks also moves it, but only to its end. */
export function hasScrolledFrom({ scrollTop, scrollHeight, clientHeight }: HTMLElement, top: number): boolean {
  return scrollTop !== top && scrollTop < scrollHeight - clientHeight - 1;
}

export function isShortcut(event: KeyboardEvent): boolean {
  const isTyping = event.target instanceof HTMLInputElement && event.target.type !== "checkbox";
  return !(isTyping || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]"));
}

/** Keys by their lower-case names. */
export function useShortcuts(actions: Record<string, () => void>): void {
  const latest = useRef(actions);
  latest.current = actions;
  useEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      const action = latest.current[event.key.toLowerCase()];
      if (!action || event.defaultPrevented || !isShortcut(event)) return;
      event.preventDefault();
      action();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}
