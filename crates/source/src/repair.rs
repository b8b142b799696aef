//! Supplies the entries and exits that a thread lacks at its two ends, as blocks in the spool.

use callreel_art::write::BlockWriter;
use callreel_model::note::BlockIndex;
use callreel_model::{Action, Clocks, MethodId, MethodIndex, ThreadId, Times};
use foldhash::HashMap;

use crate::Problem;
use crate::index::{Form, Index, Place};
use crate::store::Store;

/// In the spool, the action that no writer uses marks an exit that repair supplied.
pub(crate) const SUPPLIED_EXIT: Action = Action::Unknown;

/// A thread's calls that began before the trace.
pub(crate) struct Inherited {
    /// The time of the thread's first event.
    since: Times,
    /// Outermost first.
    pub methods: Vec<MethodIndex>,
}

impl Inherited {
    pub fn new(since: Times, mut in_order_of_exit: Vec<MethodIndex>) -> Self {
        in_order_of_exit.reverse();
        Self { since, methods: in_order_of_exit }
    }
}

/// Ends a block, and appends it to the spool.
pub(crate) fn spool_block(block: &mut BlockWriter, spool: &mut Store) -> Result<(Place, BlockIndex), Problem> {
    let (note, body) = block.finish();
    Ok((Place { offset: spool.append(&body)?, bytes: body.len() as u32, form: Form::Spooled }, note))
}

/// Ends the calls that are open after their thread's last block. Returns their number.
pub(crate) fn close_unfinished(index: &mut Index, clocks: Clocks, spool: &mut Store) -> Result<u64, Problem> {
    let mut total = 0;
    for (thread, depth, last) in index.unfinished() {
        let mut closing = BlockWriter::new(thread, clocks);
        (0..depth).for_each(|_| closing.event(SUPPLIED_EXIT, MethodId::default(), last, false));
        let (place, note) = spool_block(&mut closing, spool)?;
        index.push(place, &note).map_err(|what| Problem::Block { offset: 0, what })?;
        total += u64::from(depth);
    }
    Ok(total)
}

/// Indexes the blocks, after one for each thread that enters its inherited calls.
pub(crate) fn index_with_inherited(
    blocks: Vec<(Place, BlockIndex)>,
    inherited: &HashMap<ThreadId, Inherited>,
    clocks: Clocks,
    spool: &mut Store,
) -> Result<Index, Problem> {
    let openings = inherited.iter().map(|(&thread, Inherited { since, methods })| {
        let mut opening = BlockWriter::new(thread, clocks);
        for method in methods {
            opening.event(Action::Enter, MethodId(method.0.into()), *since, true);
        }
        spool_block(&mut opening, spool)
    });
    let mut index = Index::default();
    for block in openings.chain(blocks.into_iter().map(Ok)) {
        let (place, note) = block?;
        // These notes are right by construction, but inherited calls deepen the stacks that came before their exits.
        index.push(place, &note).map_err(|_| Problem::TooDeep { offset: 0 })?;
    }
    Ok(index)
}
