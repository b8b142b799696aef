import { useEffect, useMemo, useState } from "preact/hooks";
import type { Overview } from "./answers";
import { isStandalone, setEdition } from "./api";
import type { Context } from "./context";
import { counted, duration, fileName } from "./format";
import { HeapHeadline, HeapPage } from "./heap/page";
import { useAnswer, useShortcuts } from "./hooks";
import { Names } from "./names";
import { TraceNotes } from "./parts/caveats";
import { FilterBar } from "./parts/filter-bar";
import { Help } from "./parts/help";
import { Link } from "./parts/link";
import { LiveBar } from "./parts/live-bar";
import { Waiting } from "./parts/waiting";
import { adjust, currentState, go, useViewState } from "./state";
import { type Theme, useTheme } from "./theme";
import { ClassesView, TicksVersion } from "./views/classes";
import { viewsOf } from "./views/list";

export function App() {
  const [theme, flipTheme] = useTheme();
  const [showsHelp, setShowsHelp] = useState(false);
  const [latest, setLatest] = useState(0);
  const [ticksVersion, setTicksVersion] = useState("");
  const session = useAnswer("session", { latest });
  useShortcuts({ "?": () => setShowsHelp(!session.value?.isHeap), t: flipTheme });
  const overview = session.value?.overview;
  const heap = useAnswer("heap", session.value?.isHeap ? {} : null);
  const name = overview?.trace.name ?? heap.value?.dump.name;
  useEffect(() => {
    document.title = name ? `${fileName(name)} – callreel` : "callreel";
  }, [name]);
  return (
    <>
      <header class="top">
        <b class="brand">callreel</b>
        {overview && <Headline overview={overview} />}
        {heap.value && <HeapHeadline heap={heap.value} />}
        <button type="button" onClick={flipTheme} title="Switch the theme (T)">
          {theme.isDark ? "Light" : "Dark"}
        </button>
        {!session.value?.isHeap && (
          <button type="button" onClick={() => setShowsHelp(true)} title="Keys and symbols (?)">
            Help
          </button>
        )}
      </header>
      {session.value?.isLive && <LiveBar canSave={Boolean(overview)} onEdition={setLatest} onTicks={setTicksVersion} />}
      <Waiting on={session}>
        {({ edition, isLive, isHeap, overview }) => {
          if (isHeap) return <Waiting on={heap}>{(heap) => <HeapPage heap={heap} theme={theme} />}</Waiting>;
          return (
            <TicksVersion.Provider value={ticksVersion}>
              {overview ? <Opened key={edition} {...{ overview, theme, edition, isLive }} /> : <ClassesView />}
            </TicksVersion.Provider>
          );
        }}
      </Waiting>
      {showsHelp && <Help onClose={() => setShowsHelp(false)} />}
    </>
  );
}

function Headline({ overview: { trace, old } }: { overview: Overview }) {
  const facts = [
    trace.isSampled ? "samples" : trace.calls > 0 && counted(trace.calls, "call"),
    trace.threads > 0 && counted(trace.threads, "thread"),
    trace.clocks.length > 0 && duration(trace.durationNs),
  ];
  return (
    <h1 title={trace.name}>
      {old && `${fileName(old.name)} → `}
      {fileName(trace.name)} <span class="faint">{facts.filter(Boolean).join(" · ")}</span>
    </h1>
  );
}

/** The state that the page opens a trace with. */
function enter(overview: Overview, edition: number, isLive: boolean): void {
  const state = currentState();
  const view = state.view ?? viewsOf(overview, isLive)[0]?.name ?? null;
  setEdition(edition);
  // The command line's filters are where a new address starts, and are fixed in a standalone page.
  if (state.view === null || isStandalone) adjust({ ...overview.initial, view });
  if (isLive && state.edition !== edition) {
    const ids = { call: null, request: null, method: null, item: null, path: null, folded: [], unfolded: [], open: [] };
    const times = { start: null, end: null, scroll: null, top: null, from: null, until: null };
    // A thread's name holds in the next recording, and its id does not.
    const thread = currentState().thread.filter((key) => !/^\d+$/.test(key));
    adjust({ ...ids, ...times, thread, edition, view: view === "method" ? "methods" : view });
  }
}

function Opened({
  overview,
  theme,
  edition,
  isLive,
}: {
  overview: Overview;
  theme: Theme;
  edition: number;
  isLive: boolean;
}) {
  const names = useMemo(() => {
    enter(overview, edition, isLive);
    return new Names(overview.names);
  }, [overview]);
  const state = useViewState();
  const { trace } = overview;
  const clock = trace.clocks.find((clock) => clock === state.clock) ?? trace.clocks[0] ?? null;
  const context: Context = { overview, trace, names, state, theme, clock };
  const views = viewsOf(overview, isLive);
  const view = views.find(({ name }) => name === state.view) ?? views[0];
  const tabs = views.filter(({ under }) => !under);
  const opening = (name: string) => ({ view: name, sort: null, item: null, path: null });
  useShortcuts(Object.fromEntries(tabs.map(({ name }, at) => [String(at + 1), () => go(opening(name))])));
  return (
    <>
      <nav aria-label="Views">
        {tabs.map(({ name, title }) => (
          <Link key={name} to={opening(name)} isCurrent={name === (view?.under ?? view?.name)}>
            {title}
          </Link>
        ))}
      </nav>
      <FilterBar {...context} isOnTimeline={view?.name === "timeline"} offersClocks={!view?.hasOneClock} />
      <TraceNotes trace={trace} />
      <main>{view && <view.Component key={view.name} {...context} />}</main>
    </>
  );
}
