// The colours that canvases use. Those of the rest of the page are in style/base.css.

import { useEffect, useMemo, useState } from "preact/hooks";
import { SHADES } from "./names";

type Rgb = readonly [number, number, number];

/** Hues that stay apart with each kind of colour blindness, from Paul Tol's light scheme. No meaning rests on hue. */
const HUES: Rgb[] = [
  [119, 170, 221],
  [238, 221, 136],
  [68, 187, 153],
  [238, 136, 102],
  [153, 221, 255],
  [255, 170, 187],
  [187, 204, 51],
];

/** The same hues, dark enough for white text. */
const DARK_HUES: Rgb[] = [
  [52, 104, 170],
  [136, 112, 30],
  [24, 124, 102],
  [168, 78, 44],
  [34, 120, 150],
  [156, 72, 106],
  [98, 120, 28],
];

export interface Theme {
  isDark: boolean;
  /** By a name's colour, as CSS and as pixels. */
  fills: string[];
  pixels: Uint32Array;
  /** For what a search does not match. */
  dimFill: string;
  dimPixel: number;
  /** For what grew and what shrank, from a little to a lot. */
  grown: string[];
  shrunk: string[];
  label: string;
  page: string;
  text: string;
  faint: string;
  line: string;
  accent: string;
  danger: string;
  gc: string;
  font: string;
}

function mix(colour: Rgb, other: Rgb, share: number): Rgb {
  const channel = (at: 0 | 1 | 2) => Math.round(colour[at] + (other[at] - colour[at]) * share);
  return [channel(0), channel(1), channel(2)];
}

const css = (colour: Rgb) => `rgb(${colour.join(" ")})`;
const pixel = (colour: Rgb) => new Uint32Array(Uint8Array.of(...colour, 255).buffer)[0] ?? 0;

function build(isDark: boolean): Theme {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  const style = getComputedStyle(document.documentElement);
  const variable = (name: string) => style.getPropertyValue(`--${name}`).trim();
  const shade = (hue: Rgb, step: number) =>
    isDark ? mix(hue, [16, 20, 30], 0.11 * step) : mix(hue, [255, 255, 255], 0.1 + 0.14 * step);
  const colours = (isDark ? DARK_HUES : HUES).flatMap((hue) =>
    Array.from({ length: SHADES }, (_, step) => shade(hue, step)),
  );
  const dim: Rgb = isDark ? [42, 46, 55] : [230, 232, 236];
  const scale = (hue: Rgb) => [0.6, 0.3, 0].map((share) => css(mix(hue, dim, share)));
  return {
    isDark,
    fills: colours.map(css),
    pixels: Uint32Array.from(colours, pixel),
    grown: scale(isDark ? [176, 84, 24] : [245, 150, 90]),
    shrunk: scale(isDark ? [40, 106, 184] : [110, 172, 240]),
    dimFill: css(dim),
    dimPixel: pixel(dim),
    label: isDark ? "#fff" : "#14171c",
    page: variable("page"),
    text: variable("text"),
    faint: variable("faint"),
    line: variable("line"),
    accent: variable("accent"),
    danger: variable("danger"),
    gc: variable("gc"),
    font: `11px ${style.fontFamily}`,
  };
}

const system = matchMedia("(prefers-color-scheme: dark)");

/** Storage is closed to a page in a sandbox, as on a ticket, and the choice then lasts until a reload. */
function withStorage<T>(use: (storage: Storage) => T): T | null {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

/** The system's theme until the other is chosen, and a function that chooses it. */
export function useTheme(): [Theme, () => void] {
  const [chosen, choose] = useState(() => withStorage((storage) => storage.getItem("callreel-theme")));
  const [isSystemDark, setSystemDark] = useState(system.matches);
  useEffect(() => system.addEventListener("change", () => setSystemDark(system.matches)), []);
  const isDark = chosen ? chosen === "dark" : isSystemDark;
  const flip = () => {
    const other = isDark ? "light" : "dark";
    withStorage((storage) => storage.setItem("callreel-theme", other));
    choose(other);
  };
  return [useMemo(() => build(isDark), [isDark]), flip];
}
