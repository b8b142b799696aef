import { useMemo } from "preact/hooks";
import type { Answers, Thread } from "../answers";
import type { Context } from "../context";
import { selfOf, timeOf } from "../figures";
import { count, counted } from "../format";
import { useAnswer } from "../hooks";
import { NewCaveats } from "../parts/caveats";
import { Share, TimeShare } from "../parts/columns";
import { MethodLink } from "../parts/link";
import { Table } from "../parts/table";
import { Waiting } from "../parts/waiting";
import { scopeOf } from "../state";
import type { Method } from "../types";
import { NoCalls, wholeOf } from "../views/methods";
import { foldAll } from "./keys";

const HEAVIEST = 40;
/** With fewer threads than this, there is no need to look for one. */
const MANY_THREADS = 8;

export function HeaviestMethods(context: Context) {
  const { state, clock } = context;
  const answer = useAnswer("methods", scopeOf(state));
  const place = (state.from ?? state.until) === null ? "" : " in the range";
  return (
    <section class="heaviest" aria-label="Heaviest methods">
      <h2>
        Heaviest methods{place} <span class="faint">{clock ? "self time" : "calls"}</span>
      </h2>
      <Waiting on={answer}>{(value) => <Heaviest {...context} answer={value} />}</Waiting>
    </section>
  );
}

function Heaviest(props: Context & { answer: Answers["methods"] }) {
  const { answer, clock, names, trace } = props;
  const matching = names.matching(props.state.search);
  const { heaviest, whole } = useMemo(() => {
    const weigh = (figures: Method) => ({
      method: figures.method,
      figures,
      weight: clock ? selfOf(figures, clock) : (figures.calls ?? 0),
    });
    const weighed = answer.rows
      .filter(({ method }) => matching?.has(method) ?? true)
      .map(weigh)
      .filter(({ weight }) => weight > 0);
    const whole = clock ? wholeOf(answer.rows, clock) : answer.rows.reduce((sum, row) => sum + (row.calls ?? 0), 0);
    return { heaviest: weighed.sort((a, b) => b.weight - a.weight).slice(0, HEAVIEST), whole };
  }, [answer, clock, matching]);
  return (
    <div class="scrolls">
      <NewCaveats caveats={answer.caveats} trace={trace} />
      {answer.rows.length === 0 && <NoCalls {...props} />}
      <ol class="shares">
        {heaviest.map(({ method, figures, weight }) => (
          <li key={method}>
            {clock ? (
              <TimeShare
                time={timeOf(names.get(method), figures, clock, "self")}
                whole={whole}
                hasErrors={trace.hasStacks}
              />
            ) : (
              <Share text={count(weight)} exact={count(weight)} part={weight} whole={whole} />
            )}
            <MethodLink names={names} method={method} />
          </li>
        ))}
      </ol>
    </div>
  );
}

interface ThreadListProps {
  threads: Answers["threads"] | undefined;
  text: string;
  onText: (text: string) => void;
  onPick: (thread: Thread) => void;
}

export function ThreadList({ threads, text, onText, onPick, trace }: Context & ThreadListProps) {
  const { rows = [], matching = 0 } = threads ?? {};
  const name = (thread: Thread) => (
    <button type="button" class="plain" title={thread.name} onClick={() => onPick(thread)}>
      {thread.name || `Thread ${thread.key}`}
    </button>
  );
  const calls = trace.hasCounted
    ? { title: "Traced calls", width: 140, cell: (thread: Thread) => `${count(thread.calls)} traced` }
    : { title: "Calls", width: 104, cell: (thread: Thread) => count(thread.calls) };
  return (
    <section class="threads" style={{ "--rows": Math.min(trace.threads, MANY_THREADS) }}>
      <h2>
        Threads
        {trace.threads > 1 && (
          <button type="button" onClick={foldAll} title="Fit the threads on one screen (C)">
            Fold all
          </button>
        )}
        {trace.threads > MANY_THREADS && (
          <input
            type="search"
            aria-label="Find a thread"
            placeholder={`Find among ${count(trace.threads)}`}
            value={text}
            onInput={(event) => onText(event.currentTarget.value)}
          />
        )}
      </h2>
      <Table
        label="Threads"
        rows={rows}
        columns={[{ title: "Name", cell: name }, !trace.isSampled && calls]}
        onPick={onPick}
      />
      {matching > rows.length && (
        <footer>
          The busiest {count(rows.length)} of {counted(matching, "thread")}
        </footer>
      )}
    </section>
  );
}
