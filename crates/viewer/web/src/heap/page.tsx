// The page for a heap dump: its tabs, and the object that is open beside them.

import type { HeapOverview } from "../answers";
import { counted, fileName, size } from "../format";
import { useShortcuts } from "../hooks";
import { Caveats } from "../parts/caveats";
import { Link } from "../parts/link";
import { adjust, go, type State, useViewState } from "../state";
import type { Theme } from "../theme";
import { HeapClassesView } from "./classes";
import { DominatorsView } from "./dominators";
import { GrowthView, HoldersView } from "./holders";
import { ObjectPanel } from "./object";

export interface HeapContext {
  heap: HeapOverview;
  state: State;
  theme: Theme;
}

const VIEWS = [
  { name: "changes", title: "Changes", Component: GrowthView },
  { name: "holders", title: "Holders", Component: HoldersView },
  { name: "classes", title: "Classes", Component: HeapClassesView, hasSearch: true },
  { name: "dominators", title: "Flame graph", Component: DominatorsView, hasSearch: true },
];

export function HeapHeadline({ heap: { dump, old } }: { heap: HeapOverview }) {
  return (
    <h1 title={dump.name}>
      {old && `${fileName(old[0].name)} → `}
      {fileName(dump.name)} <span class="faint">{`${size(dump.bytes)} · ${counted(dump.objects, "object")}`}</span>
    </h1>
  );
}

export function HeapPage({ heap, theme }: { heap: HeapOverview; theme: Theme }) {
  const state = useViewState();
  const views = VIEWS.slice(heap.old ? 0 : 1);
  const view = views.find(({ name }) => name === state.view) ?? views[0];
  const opening = (name: string) => ({ view: name, sort: null, path: null });
  const tabKeys = Object.fromEntries(views.map(({ name }, at) => [String(at + 1), () => go(opening(name))]));
  useShortcuts({ ...tabKeys, escape: () => go({ object: null }) });
  return (
    <>
      <nav aria-label="Views">
        {views.map(({ name, title }) => (
          <Link key={name} to={opening(name)} isCurrent={name === view?.name}>
            {title}
          </Link>
        ))}
      </nav>
      {view?.hasSearch && (
        <div class="filters">
          <input
            type="search"
            aria-label="Search"
            placeholder="Search"
            value={state.search ?? ""}
            onInput={(event) => adjust({ search: event.currentTarget.value || null })}
          />
        </div>
      )}
      <Caveats caveats={[...(heap.old?.[0].caveats ?? []), ...heap.dump.caveats]} />
      <div class="heap">
        <main>{view && <view.Component key={view.name} {...{ heap, state, theme }} />}</main>
        {state.object !== null && <ObjectPanel key={state.object} object={state.object} />}
      </div>
    </>
  );
}
