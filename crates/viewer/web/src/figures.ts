// A row's figures in words, with the marks for what is not exact.

import type { Clock, Figures } from "./answers";
import { count, duration } from "./format";
import type { Name } from "./names";

export interface Time {
  ns: number;
  /** Two standard errors of its sampled part. */
  errorNs: number;
  isEstimate: boolean;
}

export function timeOf(name: Name, figures: Figures, clock: Clock, part: "total" | "self"): Time {
  const at = (clock === "wall" ? 0 : 2) + (part === "total" ? 0 : 1);
  const errorNs = figures[6]?.[at] ?? 0;
  return { ns: Number(figures[at + 1]), errorNs, isEstimate: errorNs > 0 || name.isInterpolated };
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
  return (figures[5] ? "≥ " : "") + count(value);
}

/** Empty for a row that only samples show. */
export function callsText(figures: Figures): string {
  return figures[0] > 0 || figures[5] ? countText(figures[0], figures) : "";
}

export const KIND_REMARKS = {
  traced: "",
  counted: "It proved hot and short, so its later calls were counted, and only samples give their time.",
  untraced: "It has no probes, so its calls are unknown, and samples give its time.",
};
