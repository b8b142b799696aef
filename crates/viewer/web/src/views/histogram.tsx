import { counted, duration } from "../format";

const LEAST_BARS = 24;
const LABELS = 8;

/** The least time in a bucket. Each power of two has four. */
function floorOf(bucket: number): number {
  return bucket < 4 ? bucket : (4 + (bucket % 4)) * 2 ** (Math.floor(bucket / 4) - 1);
}

/** Heights are square roots of counts, so that the few slow calls show beside the many quick ones. */
export function Histogram({ title, firstBucket, counts }: { title: string; firstBucket: number; counts: number[] }) {
  const bars = Math.max(counts.length, LEAST_BARS);
  const first = Math.max(0, firstBucket - Math.floor((bars - counts.length) / 2));
  const [most, labelEvery] = [Math.max(...counts), Math.ceil(bars / LABELS)];
  return (
    <figure class="histogram">
      <figcaption class="faint">
        {title} The tallest bar is {counted(most, "call")}.
      </figcaption>
      <ol>
        {Array.from({ length: bars }, (_, at) => {
          const [bucket, calls] = [first + at, counts[first + at - firstBucket] ?? 0];
          const [from, until] = [duration(floorOf(bucket)), duration(floorOf(bucket + 1))];
          return (
            <li key={bucket} title={`${counted(calls, "call")} from ${from} to under ${until}`}>
              {calls > 0 && <i style={{ height: `${100 * Math.sqrt(calls / most)}%` }} />}
              {at % labelEvery === 0 && at + labelEvery / 2 < bars && <span>{from}</span>}
            </li>
          );
        })}
      </ol>
    </figure>
  );
}
