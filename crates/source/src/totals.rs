//! The second pass for the commonest question: each method's calls and times, with no filter.
//!
//! Entries and exits follow no pattern, and a mispredicted branch costs more than a whole event, so every event does
//! the same work. The time since the last event goes to the innermost method. An outermost call subtracts its entry time
//! from its method's inclusive time and adds its exit time. Sums wrap, so blocks can be added by any workers in any
//! order, and only the total of all workers means anything.

use std::hint::select_unpredictable;

use callreel_art::write::packets::Steps;
use callreel_model::{Action, Call, Clocks, MethodIndex, Times};

use crate::decode::{BATCH_EVENTS, BELOW_FLOOR, Batch, Decoder, Fault, TOO_DEEP, UNLISTED, check_stack, times};
use crate::index::Block;
use crate::limits::MAX_DEPTH;
use crate::repair::SUPPLIED_EXIT;
use crate::{SourceError, Trace};

/// The top 22 bits of `open_and_calls` count open calls, so that one addition serves both.
const OPEN_CALL: u64 = 1 << 42;
const _: () = assert!(((2 * MAX_DEPTH + BATCH_EVENTS) as u64) < u64::MAX / OPEN_CALL);
/// By action: what an event adds to `open_and_calls`, and to the stack's height. A load is cheaper than choosing.
static EFFECTS: [[u64; 4]; 2] = {
    const EXIT: u64 = 1u64.wrapping_sub(OPEN_CALL);
    [[OPEN_CALL, EXIT, EXIT, EXIT], [1, u64::MAX, u64::MAX, u64::MAX]]
};
/// How many frames one batch can reach. Being constant, it makes one comparison serve for every bound of the stack.
const WINDOW: usize = 2 * BATCH_EVENTS + 2;

/// All that an event touches of one method, in one cache line.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct MethodTotals {
    pub inclusive: Times,
    pub exclusive: Times,
    pub unwinds: u64,
    pub partial: u64,
    open_and_calls: u64,
}

impl MethodTotals {
    pub fn calls(&self) -> u64 {
        self.open_and_calls % OPEN_CALL
    }
}

/// Takes the method and the time of each call that is not partial, some at once.
pub type EachCall<'a> = &'a mut dyn FnMut(&[(MethodIndex, Times)]);

/// The calls that ended in one batch.
struct Ended {
    calls: [(MethodIndex, Times); BATCH_EVENTS],
    count: usize,
}

/// A position in one of a trace's threads, and the totals of all that it has been through.
pub struct Totaller<'a> {
    trace: &'a Trace,
    decoder: Decoder,
    /// By method, and one more for the time outside any call.
    totals: Vec<MethodTotals>,
    /// The open calls are `stack[1..=depth]`. The first stands for no call, and those above are scratch.
    stack: Vec<Call>,
    depth: usize,
    ended: Box<Ended>,
}

impl<'a> Totaller<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let methods = trace.methods().len();
        let stack = vec![Call { method: MethodIndex(methods as u32), ..Call::default() }];
        let ended = Box::new(Ended { calls: [Default::default(); _], count: 0 });
        let totals = vec![MethodTotals::default(); methods + 1];
        Self { trace, decoder: Decoder::default(), totals, stack, depth: 0, ended }
    }

    /// Adds blocks that follow each other in one thread. `previous` is the block before them.
    /// After an error the totals are not to be trusted.
    pub fn add(
        &mut self,
        previous: Option<&Block>,
        blocks: &[Block],
        mut each: Option<EachCall>,
    ) -> Result<(), SourceError> {
        let Some(first) = blocks.first() else { return Ok(()) };
        self.seek(first);
        let mut latest = previous.map_or(first.first, |block| block.last);
        blocks.iter().try_for_each(|block| self.add_block(block, &mut latest, &mut each))
    }

    /// In the order of the trace's methods.
    pub fn totals(&self) -> &[MethodTotals] {
        &self.totals[..self.totals.len() - 1]
    }

    fn seek(&mut self, block: &Block) {
        self.stack[1..=self.depth].iter().for_each(|call| self.totals[call.method.get()].open_and_calls -= OPEN_CALL);
        self.stack.truncate(1);
        self.stack.extend(self.trace.index.calls(block.before));
        self.stack[1..].reverse();
        self.stack[1..].iter().for_each(|call| self.totals[call.method.get()].open_and_calls += OPEN_CALL);
        self.depth = block.depth_before();
    }

    fn add_block(&mut self, block: &Block, latest: &mut Times, each: &mut Option<EachCall>) -> Result<(), SourceError> {
        let Self { trace, decoder, totals, stack, depth, ended } = self;
        let clocks = trace.facts().clocks;
        let floor = block.floor as usize;
        decoder.decode(trace, block, |Batch { events, supplied }| {
            let base = floor.max(depth.saturating_sub(BATCH_EVENTS));
            stack.resize(stack.len().max(base + WINDOW), Call::default());
            let add_events =
                if each.is_some() { adder::<true>(clocks, supplied) } else { adder::<false>(clocks, supplied) };
            let window = stack[base..].first_chunk_mut().ok_or(TOO_DEEP)?;
            *depth = base + add_events(events, *latest, window, *depth - base, totals, ended)?;
            if let Some(each) = each {
                each(&ended.calls[..ended.count]);
            }
            *latest = events.last().map_or(*latest, |event| times(event, clocks));
            if *depth > 2 * MAX_DEPTH { Err(TOO_DEEP) } else { Ok(()) }
        })?;
        check_stack(trace, block, stack[1..=*depth].iter().copied())
    }
}

type AddEvents =
    fn(&[Steps], Times, &mut [Call; WINDOW], usize, &mut [MethodTotals], &mut Ended) -> Result<usize, Fault>;

fn adder<const KEEPS_CALLS: bool>(clocks: Clocks, supplied: bool) -> AddEvents {
    match (clocks, supplied) {
        (Clocks::Wall, false) => add_events::<true, false, false, KEEPS_CALLS>,
        (Clocks::Cpu, false) => add_events::<false, true, false, KEEPS_CALLS>,
        (Clocks::Dual, false) => add_events::<true, true, false, KEEPS_CALLS>,
        (Clocks::Cpu, true) => add_events::<false, true, true, false>,
        (_, true) => add_events::<true, true, true, false>,
    }
}

/// `stack` starts at the block's floor or out of the batch's reach, and `height` is counted from there. Returns the new height.
/// `WALL` and `CPU` say which clocks to write; the other stays zero.
#[inline(never)]
fn add_events<const WALL: bool, const CPU: bool, const SUPPLIED: bool, const KEEPS_CALLS: bool>(
    events: &[Steps],
    mut latest: Times,
    stack: &mut [Call; WINDOW],
    mut height: usize,
    totals: &mut [MethodTotals],
    ended: &mut Ended,
) -> Result<usize, Fault> {
    let add = |sum: &mut Times, more: Times| {
        if WALL {
            sum.wall_ns = sum.wall_ns.wrapping_add(more.wall_ns);
        }
        if CPU {
            sum.cpu_ns = sum.cpu_ns.wrapping_add(more.cpu_ns);
        }
    };
    if height > WINDOW - 2 {
        return Err(TOO_DEEP);
    }
    let mut ended_count = 0;
    for event in events {
        let action = event.stamp as usize & 3;
        let at = times(event, if WALL { Clocks::Dual } else { Clocks::Cpu });
        let is_entry = action == Action::Enter as usize;
        let step = EFFECTS[1][action];
        let innermost = stack[height].method;
        add(&mut totals.get_mut(innermost.get()).ok_or(UNLISTED)?.exclusive, at.since(latest));
        latest = at;

        let method = select_unpredictable(is_entry, event.method as usize, innermost.get());
        let own = totals.get_mut(method).ok_or(UNLISTED)?;
        let before = own.open_and_calls;
        own.open_and_calls = before.wrapping_add(EFFECTS[0][action]);
        let is_outermost = before | own.open_and_calls < 2 * OPEN_CALL;
        let sign = select_unpredictable(is_outermost, step.wrapping_neg(), 0);
        add(&mut own.inclusive, Times { wall_ns: at.wall_ns.wrapping_mul(sign), cpu_ns: at.cpu_ns.wrapping_mul(sign) });
        if SUPPLIED || action > Action::Return as usize {
            callreel_model::hint::cold_path();
            // A call counts as partial at the first of its ends that was supplied.
            let is_supplied = SUPPLIED || action == SUPPLIED_EXIT as usize;
            own.partial += u64::from(is_supplied && (is_entry || !stack[height].partial));
            own.unwinds += u64::from(action == Action::Unwind as usize);
        }

        if KEEPS_CALLS && !SUPPLIED {
            // An entry writes here too, and the next event overwrites that.
            ended.calls[ended_count % BATCH_EVENTS] = (innermost, at.since(stack[height].entered));
            ended_count += usize::from(!is_entry & (action != SUPPLIED_EXIT as usize) & !stack[height].partial);
        }

        let above = &mut stack[height + 1];
        above.method = MethodIndex(method as u32);
        above.partial = SUPPLIED;
        if WALL {
            above.entered.wall_ns = at.wall_ns;
        }
        if CPU {
            above.entered.cpu_ns = at.cpu_ns;
        }
        height = height.wrapping_add(step as usize);
        if height > WINDOW - 2 {
            return Err(BELOW_FLOOR);
        }
    }
    ended.count = ended_count;
    Ok(height)
}
