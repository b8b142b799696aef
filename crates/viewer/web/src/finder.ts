// What the search box says and does, which the view on show decides.

import { useLayoutEffect, useState } from "preact/hooks";

export interface Finder {
  /** Such as `3 of 17`. */
  status: string;
  step?: (backward: boolean) => void;
}

const listeners = new Set<(finder: Finder | null) => void>();

function publish(finder: Finder | null): void {
  for (const listener of listeners) listener(finder);
}

export function useOwnFinder(finder: Finder): void {
  useLayoutEffect(() => publish(finder));
  useLayoutEffect(() => () => publish(null), []);
}

export function useFinder(): Finder | null {
  const [finder, setFinder] = useState<Finder | null>(null);
  useLayoutEffect(() => {
    listeners.add(setFinder);
    return () => listeners.delete(setFinder);
  }, []);
  return finder;
}
