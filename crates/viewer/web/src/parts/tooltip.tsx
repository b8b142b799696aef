import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

const GAP = 16;

/** Beside the pointer, on whichever side has room. */
export function Tooltip({ x, y, children }: { x: number; y: number; children: ComponentChildren }) {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!box.current) return;
    const place = (at: number, size: number, room: number) =>
      at + GAP + size < room ? at + GAP : Math.max(0, at - GAP - size);
    const { offsetWidth, offsetHeight, style } = box.current;
    style.translate = `${place(x, offsetWidth, innerWidth)}px ${place(y, offsetHeight, innerHeight)}px`;
  });
  return (
    <div ref={box} class="tooltip" role="tooltip">
      {children}
    </div>
  );
}
