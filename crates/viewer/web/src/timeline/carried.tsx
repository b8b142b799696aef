// A call's labels and values, and the holders of the locks that a thread waited for.

import type { Call } from "../answers";
import { duration } from "../format";
import { useAnswer } from "../hooks";
import { Facets } from "../parts/caveats";
import { Link } from "../parts/link";
import type { Span } from "../types";

const KIND_TITLES: Record<string, string> = { http: "Request", sql: "SQL", test: "Test" };

export function Carried({ call }: { call: Call }) {
  const answer = useAnswer("carried", { id: call.id });
  if (answer.isStale || !answer.value) return null;
  const { labels, values } = answer.value;
  return (
    <>
      {labels.length > 0 && (
        <section aria-label="Labels">
          <dl>
            {labels.map(({ kind, key, text, raw, number }) => (
              <div key={`${kind} ${key}`}>
                <dt>{KIND_TITLES[kind] ?? kind}</dt>
                <dd>
                  <Link to={{ label: [key], path: null }} title="Keep only the calls with this label">
                    {text}
                  </Link>
                  {number !== null && (
                    <>
                      {" "}
                      <Link to={{ request: number, scroll: null }} title="Show only this one, on all its threads">
                        #{number}
                      </Link>
                    </>
                  )}
                  {raw !== null && raw !== text && <p class="faint">{raw}</p>}
                </dd>
              </div>
            ))}
          </dl>
        </section>
      )}
      {values.length > 0 && (
        <section aria-label="Values">
          <Facets rows={values} />
        </section>
      )}
    </>
  );
}

export function Holders({ track, span: [start, end] }: { track: number; span: Span }) {
  const answer = useAnswer("locks", { track, start: Math.floor(start), end: Math.ceil(end) });
  if (answer.isStale || !answer.value?.length) return null;
  return (
    <section aria-label="Locks">
      {answer.value.map(({ name, ns, holders }) => (
        <div key={name} class="remark">
          <p>
            It waited {duration(ns)} for {name}.
          </p>
          {holders.map(([thread, doing, ns]) => (
            <p key={`${thread} ${doing}`} class="faint">
              For {duration(ns)} {thread} held it, {doing}.
            </p>
          ))}
        </div>
      ))}
    </section>
  );
}
