import type { FunctionComponent } from "preact";
import type { Overview } from "../answers";
import { canAsk } from "../api";
import type { Context } from "../context";
import { TimelineView } from "../timeline/view";
import { AllocationsView } from "./allocations";
import { ClassesView } from "./classes";
import { CodeView } from "./code";
import { DiffView } from "./diff";
import { ExplainView } from "./explain";
import { FlameView } from "./flame";
import { RequestsView, StatementsView, TestsView } from "./labels";
import { MethodView } from "./method";
import { MethodsView } from "./methods";
import { BottomUpView, TopDownView } from "./tree";

export interface View {
  /** As in the URL. */
  name: string;
  title: string;
  Component: FunctionComponent<Context>;
  /** It has no tab, and is reached from this view. */
  under?: string;
  /** It uses the trace's first clock, whichever the other views show. */
  hasOneClock?: boolean;
}

/** Those that the trace has something for. The first is shown at the start. */
export function viewsOf({ trace, timeline, names, old }: Overview, isLive: boolean): View[] {
  const hasCalls = names.length > 0;
  const hasPaths = hasCalls && !trace.onlyCounts;
  const views: (View | false)[] = [
    old !== null && { name: "diff", title: "Changes", Component: DiffView, hasOneClock: true },
    timeline !== null && { name: "timeline", title: "Timeline", Component: TimelineView },
    trace.hasRequests && { name: "requests", title: "Requests", Component: RequestsView, hasOneClock: true },
    trace.hasTests && { name: "tests", title: "Tests", Component: TestsView, hasOneClock: true },
    trace.hasStatements && { name: "sql", title: "SQL", Component: StatementsView, hasOneClock: true },
    hasPaths && { name: "flame", title: "Flame graph", Component: FlameView },
    hasPaths && { name: "top-down", title: "Top down", Component: TopDownView },
    hasPaths && { name: "bottom-up", title: "Bottom up", Component: BottomUpView },
    (hasCalls || !(trace.hasAllocations || trace.hasCode)) && {
      name: "methods",
      title: "Methods",
      Component: MethodsView,
    },
    hasCalls && { name: "method", title: "Method", Component: MethodView, under: "methods" },
    hasCalls && canAsk("explain") && { name: "explain", title: "Findings", Component: ExplainView, hasOneClock: true },
    trace.hasAllocations && { name: "allocations", title: "Allocations", Component: AllocationsView },
    trace.hasCode && { name: "code", title: "JIT code", Component: CodeView },
    isLive && { name: "classes", title: "Classes", Component: ClassesView },
  ];
  return views.filter((view) => view !== false);
}
