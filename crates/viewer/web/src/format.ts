// Numbers as the command line prints them.

/** An exact half goes to the even digit, as in Rust. */
function fixed(value: number, decimals: number): string {
  const exact = value.toFixed(decimals + 25);
  const isHalfAfterEven = /[02468]\.?50{24}$/.test(exact);
  return isHalfAfterEven ? exact.slice(0, -25).replace(/\.$/, "") : value.toFixed(decimals);
}

function threeDigits(value: number, unit: string): string {
  return `${fixed(value, Number(value < 9.995) + Number(value < 99.95))} ${unit}`;
}

export function duration(ns: number): string {
  if (ns < 1000) return `${Math.round(ns)} ns`;
  if (ns < 999_500) return threeDigits(ns / 1e3, "µs");
  return ns < 999_500_000 ? threeDigits(ns / 1e6, "ms") : threeDigits(ns / 1e9, "s");
}

export function size(bytes: number): string {
  const power = [1, 2, 3, 4].find((power) => bytes / 1024 ** power < 1023.5) ?? 5;
  return bytes < 1024 ? `${bytes} B` : threeDigits(bytes / 1024 ** power, `${" KMGTP"[power]}iB`);
}

const grouped = new Intl.NumberFormat("en-US");

export function count(value: number): string {
  return grouped.format(value);
}

export function counted(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : noun.endsWith("ss") ? "es" : "s"}`;
}

export function percent(part: number, whole: number): string {
  return whole > 0 ? `${fixed((100 * part) / whole, 1)}%` : "";
}

/** A moment, with enough digits to tell apart those that are `step` apart. */
export function moment(ns: number, step: number, reach = ns): string {
  const [scale, unit] = reach >= 1e9 ? [9, "s"] : reach >= 1e6 ? [6, "ms"] : reach >= 1e3 ? [3, "µs"] : [0, "ns"];
  const decimals = Math.min(scale, Math.max(0, scale - Math.floor(Math.log10(Math.max(step, 1)))));
  const digits = (ns / 10 ** scale).toFixed(decimals);
  return `${digits.replace(/(?<=\.(\d{3})+)(?=\d)/g, "\u2009")} ${unit}`;
}

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(value, most));
}

/** In the order of the server's kinds. */
export const WAITS = [
  "Waiting",
  "Blocked on a lock",
  "Object.wait",
  "Sleeping",
  "Parked",
  "Waiting for the recorder",
  "I/O",
  "Waiting for the garbage collector",
  "Suspended",
  "Stopped at a breakpoint",
];

export function fileName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** What a search found, and which of it is chosen. */
export function positionText(position: number | null, all: number, noun: string): string {
  if (all === 0) return `No ${noun} matches`;
  return position === null ? counted(all, noun) : `${count(position)} of ${count(all)}`;
}
