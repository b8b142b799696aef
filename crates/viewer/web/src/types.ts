// Names for parts of the server's answers.

import type { Answers, Clock, NodeRow } from "./answers";

export type Weight = Clock | "calls";
export type Span = readonly [start: number, end: number];
/** What the rows of methods, callers and trees have in common. */
export type Figures = Pick<NodeRow, "calls" | "lower_bound" | "wall" | "cpu">;
export type Method = Answers["methods"]["rows"][number];
/** What acts on a running JVM. */
export type Command = "start" | "stop" | "snapshot" | "tick" | "classes";
