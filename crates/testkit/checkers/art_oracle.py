#!/usr/bin/env python3
"""Reference reader for ART/Dalvik method traces. Slow and plain on purpose.

TRACE may be gzipped. SECOND_HALF is the .data that goes with a .key, or the .sec
that goes with an Android 6/7 stream. Prints JSON; times are microseconds.
Layouts and encoding letters are those of docs/formats.md.

Stack repair, per thread and per clock (rule "span", the default):
  * exit on an empty stack: a call open since the thread's first event, the parent
    of everything seen on that thread so far;
  * exit of a method deeper in the stack: the frames above it close at that time;
  * exit of a method absent from a non-empty stack: counted, otherwise ignored;
  * frames still open at the end close at the thread's last event.
Rule "dmtracedump" differs in the first case only: the call starts at time 0, owns
only the gap since the previous event, and adopts nothing.
Inclusive time counts only the outermost of recursive calls; calls counts them all.
"""
import argparse
import gzip
import json
import struct
import sys
from collections import Counter, defaultdict

ENTER = 0
CLOCKS = {"dual": ["thread-cpu", "wall"], "thread-cpu": ["thread-cpu"], "wall": ["wall"], "global": ["wall"]}


class Trace:
    def __init__(self):
        self.version, self.layout, self.warnings = None, None, []
        self.keys, self.threads, self.methods = {}, {}, {}
        self.events = defaultdict(list)  # thread -> [(action, method or None, times)]
        self.ticks_per_us = {}           # clock -> ticks in a microsecond, if not 1


class Cursor:
    def __init__(self, data, pos=0):
        self.data, self.pos = data, pos

    def more(self):
        return self.pos < len(self.data)

    def take(self, n):
        if self.pos + n > len(self.data):
            raise EOFError
        self.pos += n
        return self.data[self.pos - n:self.pos]

    def uint(self, n):
        return int.from_bytes(self.take(n), "little")

    def text(self, length_bytes):
        return self.take(self.uint(length_bytes)).decode("utf-8", "replace")

    def leb(self, signed=False):
        value = shift = 0
        while True:
            byte = self.uint(1)
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value - (1 << shift) if signed and byte & 0x40 else value


def method_name(fields):
    cls, name, signature = (fields.rstrip("\n").split("\t") + ["", ""])[:3]
    return f"{cls}.{name} {signature}"


def read_text(t, text, section=None):
    for line in filter(None, text.split("\n")):
        if line in ("*version", "*threads", "*methods", "*end"):
            section = line
        elif section == "*version" and "=" in line:
            key, _, value = line.partition("=")
            t.keys[key] = value
        elif section == "*threads" and line.partition("\t")[0].isdigit():
            ident, _, name = line.partition("\t")
            t.threads[int(ident) & 0xFFFF] = name
        elif section == "*methods":
            ident, _, rest = line.partition("\t")
            t.methods[0 if ident == "(nil)" else int(ident, 16)] = method_name(rest)


def read_fixed(t, c, streaming):
    """Versions 1-3 and 0xF2/0xF3. The cursor stands just past the version."""
    start, base = c.pos - 6, t.version & 0x0F
    data_offset, _start_time, size = c.uint(2), c.uint(8), c.uint(2)
    size = {1: 9, 2: 10}.get(base, size)
    c.pos, id_bytes = start + data_offset, 1 if base == 1 else 2
    stamps = 2 if size >= 14 and t.keys.get("clock", "dual") == "dual" else 1
    t.keys.setdefault("clock", "dual" if stamps == 2 else "wall")
    last = {}
    while c.more():
        thread = c.uint(id_bytes)
        if streaming and thread == 0:
            op = c.uint(1)
            if op == 1:
                read_text(t, c.text(2), "*methods")
            elif op == 2:
                thread = c.uint(2)
                t.threads[thread] = c.text(2)
            elif op == 3:
                return read_text(t, c.text(4))
            else:
                raise ValueError(f"unknown streaming opcode {op}")
            continue
        word, *raw = struct.unpack_from(f"<{1 + stamps}I", c.take(size - id_bytes))
        # Undo 32-bit wrap: choose the value nearest this thread's previous one.
        last[thread] = times = [p + ((r - p + 2**31) % 2**32) - 2**31
                                for r, p in zip(raw, last.get(thread, raw))]
        t.events[thread].append((word & 3, word & ~3, times))


def read_block(t, c, encoding, dual):
    """One entries packet. Stamps are stored wall first; events hold thread-cpu first."""
    out, word, stamp, times = t.events[c.uint(4)], 0, 0, [0] * (1 + dual)
    if encoding in "AB":
        word = first = c.uint(4 if encoding == "A" else 8)
        times = [c.uint(4) for _ in times]
        count, _wrapped_size, body = c.uint(2), c.uint(2), c
        out.append((word & 3, word & ~3, times))
    else:
        _wrapped_count, count = c.uint(3), None
        body = Cursor(c.take(c.uint(4)))
    while body.more() if count is None else count:
        if encoding == "D":
            stamp += body.leb(signed=True)
            times = ([times[0] + body.leb()] if dual else []) + [stamp >> 2]
            if stamp & 3 == ENTER:
                word += body.leb(signed=True)
            out.append((stamp & 3, word if stamp & 3 == ENTER else None, times))
            continue
        step = body.leb(signed=True)
        word = (first + step) % 2**32 if encoding == "A" else (word + step) % 2**64
        steps = [body.leb() for _ in times][::-1]
        times = [old + (d - 2**64 if d >= 2**63 else d) for old, d in zip(times, steps)]
        out.append((word & 3, word & ~3, times))
        count = count and count - 1


def read_packets(t, c, encoding):
    """Versions 4/5 and 0xF4/0xF5. The cursor stands just past the version."""
    dual = t.version & 0x0F == 5
    _start_time, _start_ticks, frequency, _pad = c.uint(8), c.uint(8), c.uint(8), c.take(2)
    try:
        while c.more():
            kind = c.uint(1)
            if kind == 0:
                thread = c.uint(4)
                t.threads[thread] = c.text(2)
            elif kind == 1:
                ident = c.uint(4) << 2 if encoding == "A" else c.uint(8)
                t.methods[ident] = method_name(c.text(2))
            elif kind == 2:
                read_block(t, c, encoding, dual)
            elif kind == 3 and (text := c.text(2)).startswith("*version"):
                read_text(t, text)
            else:
                raise ValueError(f"unknown packet kind {kind}")
    finally:
        t.keys.setdefault("clock", "dual" if dual else "thread-cpu" if frequency == 1 else "wall")
        if encoding == "D":
            t.ticks_per_us = {"thread-cpu": 1000, "wall": frequency / 1e6}
        elif "elapsed-time-nsec" in t.keys:
            t.ticks_per_us = {"thread-cpu": 1000, "wall": 1000}


def attempt(data, encoding=None, second=b""):
    t, c = Trace(), Cursor(data)
    if data.startswith(b"*version"):
        c.pos = data.index(b"\n*end\n") + 6
        read_text(t, data[:c.pos].decode("utf-8", "replace"))
        c.data = data + second
    elif second:
        read_text(t, second.decode("utf-8", "replace"))
    if not c.more():
        t.version, t.layout = int(data.split(b"\n")[1]), "key only"
        return t
    if c.take(4) != b"SLOW":
        raise ValueError("not a method trace")
    t.version = c.uint(2)
    base, streaming = t.version & 0x0F, t.version & 0xFFF0 == 0xF0
    if not 1 <= base <= 5 or (t.version > 5 and not streaming):
        raise ValueError(f"unknown version {t.version:#x}")
    try:
        if base <= 3:
            t.layout = "streaming" if streaming else "text header"
            read_fixed(t, c, streaming)
        elif encoding:
            t.layout = f"packets, encoding {encoding}"
            read_packets(t, c, encoding)
        else:
            return pick_encoding(data, second, any(data[c.pos + 16:c.pos + 24]))
    except EOFError:
        t.warnings.append("file ends inside a record")
    if "vm" not in t.keys:
        t.warnings.append("no summary: the clock and the time unit are guesses")
    return t


def pick_encoding(data, second, has_frequency):
    """The version does not name the encoding: try each, keep the most coherent."""
    found = []
    for encoding in "D" if has_frequency else "CBA":
        try:
            t = attempt(data, encoding, second)
        except ValueError:
            continue
        named = sum(1 if m is None or m in t.methods else -1
                    for events in t.events.values() for _, m, _ in events)
        found.append((("vm" in t.keys, named), t))
    if not found:
        raise ValueError("no known entry encoding fits")
    return max(found, key=lambda pair: pair[0])[1]


def profile(t, column, repair):
    """Returns ({method: [calls, inclusive, exclusive]}, repair counts) for one clock."""
    total, repairs = defaultdict(lambda: [0, 0, 0]), Counter()
    for events in filter(None, t.events.values()):
        stack, depth, inclusive = [], Counter(), Counter()
        first = previous = events[0][2][column]
        unowned = 0  # time spent with an empty stack

        def close(now, stack=stack, depth=depth, inclusive=inclusive):
            method, since = stack.pop()
            depth[method] -= 1
            total[method][0] += 1
            if depth[method] == 0:
                inclusive[method] += now - since

        for action, method, times in events:
            now = times[column]
            gap, previous = now - previous, now
            repairs["backward_steps"] += gap < 0
            if stack:
                total[stack[-1][0]][2] += gap
            else:
                unowned += gap
            if action == ENTER:
                stack.append((method, now))
                depth[method] += 1
            elif not stack:
                repairs["exits_on_empty_stack"] += 1
                total[method][0] += 1
                total[method][2] += unowned if repair == "span" else gap
                inclusive[method] = now - first if repair == "span" else inclusive[method] + now
                unowned = 0
            elif method is None or depth[method]:
                while method is not None and stack[-1][0] != method:
                    repairs["skipped_exits"] += 1
                    close(now)
                close(now)
            else:
                repairs["stray_exits"] += 1
        repairs["open_at_end"] += len(stack)
        while stack:
            close(previous)
        for method, time in inclusive.items():
            total[method][1] += time
    return total, +repairs


def report(t, repair="span", top=None):
    rows, repairs, clocks = {}, {}, CLOCKS[t.keys.setdefault("clock", "wall")]
    for column, clock in enumerate(clocks):
        totals, repairs[clock] = profile(t, column, repair)
        scale = t.ticks_per_us.get(clock, 1)
        for method, (calls, *times) in totals.items():
            row = rows.setdefault(method, {"id": None if method is None else hex(method),
                                           "name": t.methods.get(method, "(unknown)"), "calls": calls})
            incl, excl = times if scale == 1 else (round(x / scale, 3) for x in times)
            row[clock] = {"inclusive_us": incl, "exclusive_us": excl}
    ranked = sorted(rows.values(), key=lambda r: (-r[clocks[0]]["exclusive_us"], r["name"], r["id"] or ""))
    return {"version": t.version, "layout": t.layout, "clock": t.keys["clock"],
            "threads": len(t.threads), "threads_with_events": sum(map(bool, t.events.values())),
            "methods": len(t.methods), "events": sum(map(len, t.events.values())), "keys": t.keys,
            "repair_rule": repair, "repairs": repairs, "warnings": t.warnings, "profile": ranked[:top]}


def slurp(path):
    with open(path, "rb") as f:
        data = f.read()
    return gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data


if __name__ == "__main__":
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    cli.add_argument("trace")
    cli.add_argument("second_half", nargs="?")
    cli.add_argument("--top", type=int)
    cli.add_argument("--repair", choices=["span", "dmtracedump"], default="span")
    args = cli.parse_args()
    try:
        trace = attempt(slurp(args.trace), second=slurp(args.second_half) if args.second_half else b"")
    except (OSError, ValueError, EOFError) as error:
        sys.exit(f"{args.trace}: {str(error) or 'file is cut short'}")
    print(json.dumps(report(trace, args.repair, args.top), indent=1, ensure_ascii=False))
