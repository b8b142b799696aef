import { useLayoutEffect, useRef } from "preact/hooks";
import { Facets } from "./caveats";

const SECTIONS: Record<string, [string, string][]> = {
  Timeline: [
    ["W  S", "Zoom in and out at the pointer"],
    ["A  D", "Pan left and right"],
    ["Ctrl + wheel", "Zoom"],
    ["Shift + drag", "Pan"],
    ["Drag", "Select a range, for every view"],
    ["Click", "Select a call, or the one that threw"],
    ["F, double click", "Zoom to the call or the range"],
    ["0", "Show the whole recording"],
    ["M", "Make the call the range"],
    ["Any arrow", "Select a call on screen, if none is"],
    ["←  →", "Previous and next call in the row"],
    ["↑  ↓", "Up to the caller, down to a callee"],
    ["[  ]", "Previous and next thread"],
    ["C", "Fold all threads"],
    ["Esc", "Clear the call, then the range"],
  ],
  Everywhere: [
    ["1 … 9", "Switch view"],
    ["/, Esc", "Search, and clear the search"],
    ["Enter, N", "Next match"],
    ["Shift + Enter, P", "Previous match"],
    ["↑  ↓", "Move in a table or a tree"],
    ["←  →", "Fold and unfold a row"],
    ["*", "Unfold the heaviest path"],
    ["T", "Switch the theme"],
    ["?", "This help"],
  ],
  Symbols: [
    ["Hatched call", "Partial: it was longer than shown"],
    ["~ and a dotted edge", "Its times may be interpolated"],
    ["Dotted box, ±", "Its time comes from samples"],
    ["≥ before a count", "There may have been more calls"],
    ["▼ and a marked corner", "An exception ended a call"],
    ["Bar above a thread", "It waited; thick for a lock"],
    ["GC band", "The collector stopped all threads"],
    ["Hatched band", "Recording was paused"],
  ],
  Patterns: [
    ["com.acme.**", "A package and those under it"],
    ["com.acme.*Dao", "Some classes of one package"],
    ["**.Order::total", "One method"],
  ],
};

export function Help({ onClose }: { onClose: () => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} onClose={onClose} aria-label="Help">
      <div class="help">
        {Object.entries(SECTIONS).map(([title, rows]) => (
          <section key={title}>
            <h2>{title}</h2>
            <Facets rows={rows} />
          </section>
        ))}
      </div>
      <button type="button" onClick={onClose}>
        Close
      </button>
    </dialog>
  );
}
