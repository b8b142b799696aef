import type { Kind, NameParts, NameRow } from "./answers";

export interface Name {
  /** Such as `Order.total`. */
  short: string;
  /** Such as `com.acme.Order.total`. */
  qualified: string;
  method: string;
  parameters: string;
  packageName: string;
  /** For focus and hide. */
  pattern: string;
  isInterpolated: boolean;
  kind: Kind;
  /** A place in the palette. Methods of one class share a hue. */
  colour: number;
}

export const HUES = 7;
export const SHADES = 3;

function hash(text: string): number {
  let sum = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) sum = Math.imul(sum ^ text.charCodeAt(at), 0x01000193);
  return sum >>> 8;
}

/** A class alone has no method, and a remark no class. */
export function nameOf([className, method, parameters]: NameParts, hue = hash(className)): Name {
  const dot = className.lastIndexOf(".");
  const member = className && method ? `.${method}` : method;
  return {
    short: className.slice(dot + 1) + member,
    qualified: className + member,
    method: method || className.slice(dot + 1),
    parameters,
    packageName: className.slice(0, Math.max(dot, 0)),
    pattern: `${className}::${method}`,
    isInterpolated: false,
    kind: "traced",
    colour: (hue % HUES) * SHADES + (hash(method) % SHADES),
  };
}

const UNKNOWN = nameOf(["", "(not called)", ""]);

/** The methods that were called or sampled, by the server's ids. */
export class Names {
  private readonly names = new Map<number, Name>();
  private lastSearch: { text: string; ids: Set<number> } | undefined;

  /** The heaviest come first and take the hues in turn, so that the classes which fill the screen differ. */
  constructor(rows: NameRow[]) {
    const hues = new Map<string, number>();
    for (const [id, parts, isInterpolated, kind] of rows) {
      const hue = hues.get(parts[0]) ?? hues.size;
      hues.set(parts[0], hue);
      this.names.set(id, { ...nameOf(parts, hue), isInterpolated, kind });
    }
  }

  get(id: number): Name {
    return this.names.get(id) ?? UNKNOWN;
  }

  has(id: number): boolean {
    return this.names.has(id);
  }

  /** Null when nothing is searched for. */
  matching(text: string | null): Set<number> | null {
    if (!text) return null;
    if (this.lastSearch?.text !== text) {
      const matches = matcher(text);
      const ids = [...this.names].filter(([, name]) => matches(name)).map(([id]) => id);
      this.lastSearch = { text, ids: new Set(ids) };
    }
    return this.lastSearch.ids;
  }
}

/** Takes a name as it is shown, with its mark, its parameters and then its package. ../../src/search.rs has the same rule. */
export function matcher(text: string | null): (name: Name | string) => boolean {
  const words = (text ?? "").trim().replace(/\s+/g, " ");
  const wanted = words
    .replace(/^[~*]+|…+$/g, "")
    .toLowerCase()
    .replaceAll("::", ".");
  // Otherwise the name of a class would find every method that takes one.
  const textOf = (name: Name) =>
    name.qualified + (wanted.includes("(") ? `${name.parameters} ${name.packageName}` : "");
  return (name) => (typeof name === "string" ? name : textOf(name)).toLowerCase().includes(wanted);
}
