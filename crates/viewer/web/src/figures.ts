// A row's figures in words, with the marks for what is not exact.

import type { Clock } from "./answers";
import { count, duration } from "./format";
import type { Name } from "./names";
import type { Figures, Method } from "./types";

export interface Time {
  ns: number;
  /** Two standard errors of its sampled part. */
  errorNs: number;
  isEstimate: boolean;
}

export function totalOf(figures: Figures, clock: Clock): number {
  return figures[clock]?.inclusive_ns ?? 0;
}

export function selfOf(figures: Figures, clock: Clock): number {
  return figures[clock]?.exclusive_ns ?? 0;
}

export function timeOf(name: Name, figures: Figures, clock: Clock, part: "total" | "self"): Time {
  const ns = (part === "total" ? totalOf : selfOf)(figures, clock);
  const errorNs = figures[clock]?.[part === "total" ? "error_ns" : "exclusive_error_ns"] ?? 0;
  return { ns, errorNs, isEstimate: errorNs > 0 || name.isInterpolated };
}

export function waitedNs({ waits }: Method): number {
  return Object.values(waits).reduce((sum, ns) => sum + ns, 0);
}

export function markedText({ ns, isEstimate }: Time): string {
  return (isEstimate ? "~" : "") + duration(ns);
}

export function errorText({ errorNs }: Time): string {
  return errorNs > 0 ? `± ${duration(errorNs)}` : "";
}

export function timeText(time: Time): string {
  return `${markedText(time)} ${errorText(time)}`.trimEnd();
}

/** A count that is a lower bound whenever the row's calls are. */
export function countText(value: number, figures: Figures): string {
  return (figures.lower_bound ? "≥ " : "") + count(value);
}

/** Empty for a path or a caller that only samples show. */
export function callsText(figures: Figures | Method): string {
  const calls = figures.calls ?? 0;
  return calls > 0 || ("counted" in figures && figures.lower_bound) ? countText(calls, figures) : "";
}

export const KIND_REMARKS = {
  traced: "",
  counted: "It proved hot and short, so its later calls were counted, and only samples give their time.",
  untraced: "It has no probes, so its calls are unknown, and samples give its time.",
};
