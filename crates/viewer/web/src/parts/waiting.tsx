import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { ask } from "../api";
import type { Pending } from "../hooks";

const POLL_MS = 300;

/** An answer, or why there is none yet. Figures for earlier filters are faded until the new ones come. */
export function Waiting<T>({ on, children }: { on: Pending<T>; children: (value: T) => ComponentChildren }) {
  if (on.error !== undefined) return <Failure message={on.error} />;
  return (
    <div class="waiting" aria-busy={on.isStale}>
      {on.isStale && <Progress />}
      {on.value !== undefined && children(on.value)}
    </div>
  );
}

export function Failure({ message }: { message: string }) {
  return (
    <p class="failure" role="alert">
      {message}
    </p>
  );
}

export function Empty({ children }: { children: ComponentChildren }) {
  return <p class="empty">{children}</p>;
}

/** Appears only once the wait can be felt. */
function Progress() {
  const [share, setShare] = useState<number | null>();
  useEffect(() => {
    const poll = () =>
      ask("progress").then(
        ({ pass }) => setShare(pass),
        () => setShare(null),
      );
    const timer = setInterval(poll, POLL_MS);
    return () => clearInterval(timer);
  }, []);
  if (share === undefined) return null;
  return (
    <output class="progress">Reading the file {share === null ? <progress /> : <progress value={share} />}</output>
  );
}
