#!/usr/bin/env python3
"""Writes a large, deterministic, well-nested synthetic ART method trace.

usage: make_big_trace.py OUT [--format v3|v5] [--events N] [--methods N] [--threads N]
                             [--depth N] [--seed N]

v3 is the dual-clock text-header layout (14 bytes an event; the default event count
gives about 100 MB). v5 is the dual-clock packet layout in encoding D of
docs/formats.md, with a 1 GHz counter. The same arguments give
the same calls and times in both formats, so their profiles must be equal.
"""
import argparse
import random
import struct

BLOCK = 4096             # events a thread runs before the next takes over
START_NS = 10**12        # monotonic time, and counter value, at the start
FIRST_TID = 1000


def blocks(args):
    """Yields (thread, [(action, method index, cpu us, wall us)]); every call is closed."""
    rng = random.Random(args.seed)
    rand = rng.random
    # A fixed call graph with a few hot methods, so that stacks repeat as real ones do.
    callees = [[int(args.methods * rand() ** 2) for _ in range(8)] for _ in range(args.methods)]
    stacks = [[] for _ in range(args.threads)]
    cpus, wall = [0] * args.threads, 0
    left, still_open = args.events // 2 * 2, 0
    while left:
        for thread, stack in enumerate(stacks):
            events, cpu = [], cpus[thread]
            for _ in range(BLOCK):
                may_enter = left > still_open
                if not stack and not may_enter:
                    break
                r = rand()
                step = 1 + int(r * 1000) % 4
                cpu += step
                wall += step + (r > 0.99) * 50
                if may_enter and r >= len(stack) / (2 * args.depth):
                    method = callees[stack[-1] if stack else thread % args.methods][int(8 * rand() ** 3)]
                    stack.append(method)
                    events.append((0, method, cpu, wall))
                    still_open += 1
                else:
                    events.append((2 if r < 0.001 else 1, stack.pop(), cpu, wall))
                    still_open -= 1
                left -= 1
            cpus[thread] = cpu
            if events:
                yield thread, events


def method_line(i):
    return f"com.example.p{i % 40}.Class{i // 10}\tmethod{i}\t(I)V\tClass{i // 10}.java\n"


def thread_name(i):
    return f"worker-{i}" if i else "main"


def summary(version, elapsed_line, events):
    return (f"*version\n{version}\ndata-file-overflow=false\nclock=dual\n{elapsed_line}\n"
            f"num-method-calls={events}\nclock-call-overhead-nsec=0\nvm=art\npid={FIRST_TID}\n")


def write_v3(out, args):
    body, pack, wall = [], struct.Struct("<HIII").pack, 0
    for thread, events in blocks(args):
        body.append(b"".join([pack(FIRST_TID + thread, m << 2 | a, c, w) for a, m, c, w in events]))
        wall = events[-1][3]
    text = summary(3, f"elapsed-time-usec={wall}", sum(map(len, body)) // 14) + "*threads\n"
    text += "".join(f"{FIRST_TID + i}\t{thread_name(i)}\n" for i in range(args.threads)) + "*methods\n"
    text += "".join(f"{i << 2:#x}\t{method_line(i)}" for i in range(args.methods)) + "*end\n"
    out.write(text.encode() + struct.pack("<4sHHQH14x", b"SLOW", 3, 32, START_NS // 1000, 14))
    out.writelines(body)


def leb(out, value, signed):
    low, high = (-64, 64) if signed else (0, 128)
    while not low <= value < high:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value & 0x7F)


def write_v5(out, args):
    def sized(text):
        return struct.pack("<H", len(text)) + text.encode()

    def address(i):
        return 0x70000000 + 32 * i

    out.write(struct.pack("<4sHQQQ2x", b"SLOW", 5, START_NS, START_NS, 10**9))
    for i in range(args.threads):
        out.write(struct.pack("<BI", 0, FIRST_TID + i) + sized(thread_name(i)))
    for i in range(args.methods):
        out.write(struct.pack("<BQ", 1, address(i)) + sized(method_line(i)))
    count = wall = 0
    for thread, events in blocks(args):
        body, last_stamp, last_cpu, last_method = bytearray(), 0, 0, 0
        for action, method, cpu, wall in events:
            stamp = (START_NS + wall * 1000) << 2 | action
            leb(body, stamp - last_stamp, True)
            leb(body, (cpu - last_cpu) * 1000, False)
            last_stamp, last_cpu = stamp, cpu
            if action == 0:
                leb(body, address(method) - last_method, True)
                last_method = address(method)
        out.write(struct.pack("<BI", 2, FIRST_TID + thread) + len(events).to_bytes(3, "little")
                  + struct.pack("<I", len(body)) + body)
        count += len(events)
    out.write(b"\x03" + sized(summary(5, f"elapsed-time-nsec={wall * 1000}", count) + "*end\n"))


if __name__ == "__main__":
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    cli.add_argument("out")
    cli.add_argument("--format", choices=["v3", "v5"], default="v3")
    cli.add_argument("--events", type=int, default=7_100_000)
    cli.add_argument("--methods", type=int, default=10_000)
    cli.add_argument("--threads", type=int, default=8)
    cli.add_argument("--depth", type=int, default=30, help="typical stack depth")
    cli.add_argument("--seed", type=int, default=1)
    options = cli.parse_args()
    with open(options.out, "wb") as file:
        (write_v3 if options.format == "v3" else write_v5)(file, options)
