import type { Explained } from "../answers";
import type { Context } from "../context";
import { count, duration } from "../format";
import { useAnswer } from "../hooks";
import { Share } from "../parts/columns";
import { Link, methodPage } from "../parts/link";
import { Waiting } from "../parts/waiting";
import { scopeOf } from "../state";

export function ExplainView(context: Context) {
  const answer = useAnswer("explain", scopeOf(context.state));
  return <Waiting on={answer}>{(explanation) => <Page {...context} explanation={explanation} />}</Waiting>;
}

function Page({ explanation, names, trace }: Context & { explanation: Explained }) {
  const { traced_ns: whole, parts, methodIds, limits } = explanation;
  const findings = explanation.findings.map((finding, at) => ({ ...finding, id: methodIds[at] ?? null }));
  return (
    <div class="scrolls">
      <article class="prose">
        {whole !== null && parts.length > 0 && (
          <>
            <h2>
              Where the {trace.clocks[0] === "cpu" ? "CPU" : "wall"} time went{" "}
              <span class="faint">{duration(whole)} in traced calls, summed over threads</span>
            </h2>
            <ol class="parts">
              {parts.map(({ kind, label, ns }) => (
                <li key={kind}>
                  <Share text={duration(ns)} exact={`${count(ns)} ns`} part={ns} whole={whole} />
                  {label}
                </li>
              ))}
            </ol>
          </>
        )}
        <h2>Findings</h2>
        {findings.length === 0 && <p class="faint">Nothing stands out.</p>}
        <ol class="findings">
          {findings.map(({ message, details, id }) => (
            <li key={message}>
              <p>{message}</p>
              {details.map((detail) => (
                <p key={detail} class="faint">
                  {detail}
                </p>
              ))}
              {id !== null && names.has(id) && (
                <p>
                  <Link to={methodPage(id)}>Open {names.get(id).short}</Link>
                  {!trace.onlyCounts && (
                    <Link to={{ view: "flame", search: names.get(id).qualified, path: null }}>
                      Find it in the flame graph
                    </Link>
                  )}
                </p>
              )}
            </li>
          ))}
        </ol>
        {limits.length > 0 && <h2>What the trace cannot tell</h2>}
        {limits.map((limit) => (
          <p key={limit} class="faint">
            {limit}
          </p>
        ))}
      </article>
    </div>
  );
}
