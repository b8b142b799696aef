//! The text of plain `explain`.

use std::io::{self, Write};

use callreel_analysis::units::{counted, duration};
use callreel_answers::{Explanation, FindingKind, More};

use crate::output::text::{Plain, paragraph};

pub fn write(out: &mut impl Write, explanation: &Explanation, command: impl Fn(&More) -> String) -> io::Result<()> {
    // On a server the requests come first.
    let has_requests = explanation.findings.iter().any(|finding| finding.kind == FindingKind::Requests);
    if !has_requests {
        write_parts(out, explanation)?;
    }
    writeln!(out)?;
    for (finding, number) in explanation.findings.iter().zip(1..) {
        paragraph(
            out,
            &format!("{number}. "),
            &[std::slice::from_ref(&finding.message), &finding.details].concat().join(" "),
        )?;
        writeln!(out, "     {}", Plain(&command(&finding.more)))?;
    }
    if explanation.findings.is_empty() {
        writeln!(
            out,
            "{}",
            if explanation.threads == 0 { "There are no calls to explain." } else { "Nothing stands out." }
        )?;
    }
    if has_requests {
        write_parts(out, explanation)?;
    }
    if !explanation.limits.is_empty() {
        writeln!(out, "\nThis trace cannot tell:")?;
    }
    explanation.limits.iter().try_for_each(|limit| paragraph(out, "- ", limit))
}

fn write_parts(out: &mut impl Write, explanation: &Explanation) -> io::Result<()> {
    if let Some(traced_ns) = explanation.traced_ns.filter(|ns| *ns > 0) {
        let threads = counted(explanation.threads as u64, "thread");
        let sum = if explanation.threads > 1 { format!(", summed over {threads}") } else { String::new() };
        writeln!(out, "\nOf {} in traced calls{sum}:", duration(traced_ns))?;
        let shown = explanation.parts.iter().filter(|part| part.kind == "computing" || part.ns >= traced_ns / 100);
        for part in shown {
            writeln!(
                out,
                "{:>9} {:>3.0}%  {}",
                duration(part.ns),
                part.ns as f64 * 100.0 / traced_ns as f64,
                part.label
            )?;
        }
    }
    Ok(())
}
