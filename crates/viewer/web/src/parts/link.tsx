import type { ComponentChildren } from "preact";
import type { Name, Names } from "../names";
import { currentState, go, link, type State } from "../state";

interface LinkProps {
  to: Partial<State>;
  isCurrent?: boolean;
  title?: string;
  children: ComponentChildren;
}

export function Link({ to, isCurrent, title, children }: LinkProps) {
  const follow = (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(to);
  };
  return (
    <a href={link(to)} onClick={follow} aria-current={isCurrent ? "page" : undefined} title={title}>
      {children}
    </a>
  );
}

/** The most telling part first, so that a narrow column cuts the package. */
export function NameText({ name }: { name: Name }) {
  return (
    <span class="name" title={name.qualified + name.parameters}>
      {name.short}
      <span class="faint">
        {name.parameters} <span class="package">{name.packageName}</span>
      </span>
    </span>
  );
}

export function methodPage(method: number): Partial<State> {
  return { view: "method", method, item: null };
}

export function MethodLink({ names, method }: { names: Names; method: number }) {
  return (
    <Link to={methodPage(method)}>
      <NameText name={names.get(method)} />
    </Link>
  );
}

export function addPattern(kind: "focus" | "hide", patterns: string[]): void {
  go({ [kind]: [...new Set([...currentState()[kind], ...patterns])], path: null });
}

export function FilterButtons({ name }: { name: Name }) {
  return (
    <>
      <button type="button" onClick={() => addPattern("focus", [name.pattern])} title="Keep only what runs under it">
        Focus
      </button>
      <button type="button" onClick={() => addPattern("hide", [name.pattern])} title="Give its time to its callers">
        Hide
      </button>
    </>
  );
}
