//! Writes the new exception table: the method's own rows, the rows that guard probes, then the catch-alls.

use std::ops::Range;

use super::layout::Layout;
use super::phase::Phase;
use super::snippets::Guarded;
use crate::bytes::Put;
use crate::code::opcode::is_return;
use crate::error::SkipReason;

const ANY_EXCEPTION: u16 = 0;

/// Returns the new number of each of the method's own rows. One that covered only a return has none.
pub fn write_exception_table(
    layout: &Layout,
    phases: &[Phase],
    out: &mut Vec<u8>,
) -> Result<Vec<Option<u16>>, SkipReason> {
    let count_position = out.len();
    out.put_u16(0);
    let mut table = Table { layout, out, rows: 0 };
    let mut new_rows = Vec::with_capacity(layout.code.handlers.len());
    for handler in &layout.code.handlers {
        let first = table.rows;
        // The method's own handlers must not see an error from the exit probe.
        let covers = |index: usize| !is_return(layout.code.bytecode.instructions[index].opcode);
        table.cover(handler.covered.clone(), covers, layout.catch(handler.target), handler.catch_type)?;
        new_rows.push((table.rows > first).then_some(first));
    }
    for index in (0..phases.len()).filter(|&index| layout.places[index].has_caught_probe) {
        table.guard(layout.catch(index), &layout.caught)?;
    }
    for catch_all in &layout.catch_alls {
        table.guard(catch_all.offset, &catch_all.handler)?;
    }
    for catch_all in &layout.catch_alls {
        table.cover(0..phases.len(), |index| phases[index] == catch_all.phase, catch_all.offset, ANY_EXCEPTION)?;
    }
    let rows = table.rows;
    out.set_u16(count_position, rows);
    Ok(new_rows)
}

struct Table<'t> {
    layout: &'t Layout<'t>,
    out: &'t mut Vec<u8>,
    rows: u16,
}

impl Table<'_> {
    /// Adds a row for each run of instructions that pass `covers`. No row takes in islands or caught probes, whose
    /// frames and held monitors need not suit the handlers of their neighbours.
    fn cover(
        &mut self,
        instructions: Range<usize>,
        covers: impl Fn(usize) -> bool,
        handler: usize,
        catch_type: u16,
    ) -> Result<(), SkipReason> {
        let places = &self.layout.places;
        let mut run = 0..0;
        for index in instructions.filter(|&index| covers(index)) {
            if run.end != places[index].label {
                self.add(run.clone(), handler, catch_type)?;
                run.start = places[index].label;
            }
            run.end = places[index + 1].start;
        }
        self.add(run, handler, catch_type)
    }

    fn guard(&mut self, offset: usize, guarded: &Guarded) -> Result<(), SkipReason> {
        self.add(offset + guarded.call.start..offset + guarded.call.end, offset + guarded.recovery, ANY_EXCEPTION)
    }

    fn add(&mut self, covered: Range<usize>, handler: usize, catch_type: u16) -> Result<(), SkipReason> {
        if !covered.is_empty() {
            self.rows = self.rows.checked_add(1).ok_or(SkipReason::TableFull("exception table"))?;
            for field in [covered.start as u16, covered.end as u16, handler as u16, catch_type] {
                self.out.put_u16(field);
            }
        }
        Ok(())
    }
}
