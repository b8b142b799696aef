// What the selected call did that the timeline does not show.

import type { Call } from "../answers";
import type { Context } from "../context";
import { duration, WAITS } from "../format";
import { useAnswer } from "../hooks";
import { TimeShare } from "../parts/columns";
import { MethodLink } from "../parts/link";
import { timelineScopeOf } from "../state";

const PARTS_SHOWN = 6;
/** Less than this share of the time is rounding. */
const LEAST_REST = 0.001;

export function OwnTime({ call, state, names }: Context & { call: Call }) {
  const answer = useAnswer("ownTime", { ...timelineScopeOf(state), id: call.id });
  if (answer.isStale || !answer.value) return null;
  const { ns: whole, parts } = answer.value;
  const shown = parts.slice(0, PARTS_SHOWN);
  const restNs = whole - shown.reduce((sum, [, , ns]) => sum + ns, 0);
  return (
    <section class="own-time" aria-label="Outside traced callees">
      <h3>
        Outside traced callees <span class="faint">{duration(whole)}</span>
      </h3>
      <ol class="shares">
        {shown.map(([callee, wait, ns, errorNs]) => (
          <li key={`${callee} ${wait}`}>
            <TimeShare time={{ ns, errorNs, isEstimate: wait === null }} whole={whole} hasErrors />
            <span>
              {wait !== null && `${WAITS[wait] ?? "Waiting"}${callee === null ? "" : " in "}`}
              {callee !== null && <MethodLink names={names} method={callee} />}
              {callee === null && wait === null && "Its own code"}
            </span>
          </li>
        ))}
        {restNs > whole * LEAST_REST && (
          <li>
            <TimeShare time={{ ns: restNs, errorNs: 0, isEstimate: true }} whole={whole} hasErrors />
            <span class="faint">{parts.length > shown.length ? "All else" : "Without samples, as in I/O"}</span>
          </li>
        )}
      </ol>
    </section>
  );
}
