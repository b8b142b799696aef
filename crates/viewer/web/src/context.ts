import type { Clock, Facts, Overview } from "./answers";
import type { Names } from "./names";
import type { State } from "./state";
import type { Theme } from "./theme";

/** What every view is given. */
export interface Context {
  overview: Overview;
  trace: Facts;
  names: Names;
  state: State;
  theme: Theme;
  /** Null if the trace has no times. */
  clock: Clock | null;
}
