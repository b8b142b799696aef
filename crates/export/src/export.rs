//! Drives one format's writer over any number of selections.

use std::io::{BufWriter, Write};

use callreel_analysis::{Caveat, Selection};
use callreel_model::Clocks;
use callreel_model::note::AnnotationKind;
use callreel_source::Progress;

use crate::about::About;
use crate::error::Result;
use crate::summed::{Dot, Folded, Pprof, Svg};
use crate::timeline::{Chrome, Firefox, Perfetto, Speedscope, timelines};
use crate::writer::{User, Writer};
use crate::{ExportError, Format, Options, Weight, art3, art5, parquet};

pub struct Export<'a> {
    options: Options,
    writer: Box<dyn Writer + 'a>,
    user: User<'a>,
    first_clocks: Option<Clocks>,
    shared_clocks: Clocks,
    is_sampled: bool,
    only_counts: bool,
    has_calls: bool,
    has_waits: bool,
    /// Of the other things that not every format holds.
    has: Extras,
}

#[derive(Default)]
struct Extras {
    allocations: bool,
    code: bool,
    trigger: bool,
    labels: bool,
    values: bool,
}

impl<'a> Export<'a> {
    /// `tell` gets a sentence for each thing that the format cannot hold, and for an output too big for its viewer.
    pub fn new(options: Options, out: &'a mut (dyn Write + Send), tell: &'a dyn Fn(&str)) -> Result<Self> {
        let out = BufWriter::with_capacity(1 << 16, out);
        let writer: Box<dyn Writer> = match options.format {
            Format::Art3 => Box::new(art3::Art3::new(out)?),
            Format::Art5 => Box::new(art5::Art5::new(out, options)),
            Format::Perfetto => timelines(Perfetto::new(out), options),
            Format::Chrome => timelines(Chrome::new(out)?, options),
            Format::Firefox => timelines(Firefox::new(out)?, options),
            Format::Speedscope => timelines(Speedscope::new(out)?, options),
            Format::Pprof => Box::new(Pprof::new(out, options)),
            Format::Folded => Box::new(Folded::new(out, options)),
            Format::Svg => Box::new(Svg::new(out, options)),
            Format::Dot => Box::new(Dot::new(out, options)),
            Format::Parquet => Box::new(parquet::Parquet::new(out, options)?),
        };
        let user = User::new(tell);

        Ok(Self {
            options,
            writer,
            user,
            first_clocks: Default::default(),
            shared_clocks: Clocks::Dual,
            is_sampled: Default::default(),
            only_counts: Default::default(),
            has_calls: Default::default(),
            has_waits: Default::default(),
            has: Extras::default(),
        })
    }

    /// The traces must have a clock in common.
    pub fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result {
        let trace = selection.trace();
        let own = selection.clocks();
        let Options { format, summed, .. } = self.options;
        if !(matches!(format, Format::Art5 | Format::Dot) || format == Format::Parquet && summed) {
            let what = format!("--to {}", self.options.format.name());
            selection.require_timeline(&what).map_err(|error| ExportError::Limit(error.to_string()))?;
        }
        self.only_counts |= selection.only_counts();
        self.has_calls |= !selection.counted_edges().is_empty();
        if format != Format::Art3 && (format != Format::Parquet || summed) {
            self.has_calls |= selection.counters().iter().any(|counter| counter.calls > 0);
            self.has_calls |= !selection.sampled_stacks()?.is_empty();
        }
        let clocks = self.writer.needs(*self.first_clocks.get_or_insert(own)).unwrap_or(own);
        if own != Clocks::Dual && own != clocks {
            let (missing, shared) = if own.has_wall() { ("cpu", "wall") } else { ("wall", "cpu") };
            return Err(ExportError::Clock { name: trace.name().to_owned(), missing, shared });
        }
        if own != Clocks::Dual {
            self.shared_clocks = own;
        }
        let lacks_times = !trace.facts().has_times && !selection.only_counts();
        if lacks_times
            && self.options.weight.is_none_or(|weight| weight == Weight::Time)
            && self.options.format != Format::Parquet
        {
            self.user.tell(format!(
                "{} has no times, so its calls all take 0 ns here. --to svg --weight calls draws their numbers.",
                trace.name()
            ));
        }
        self.is_sampled |= trace.facts().is_sampled();
        self.has_waits |= selection.has_waits() || !trace.notes().gc_pauses.is_empty();
        self.has.allocations |= selection.has_allocations();
        self.has.labels |= trace.has_annotations(AnnotationKind::Label);
        self.has.values |= trace.has_annotations(AnnotationKind::Capture);
        self.has.code |= !trace.notes().codes.is_empty();
        self.has.trigger |= trace.notes().trigger.is_some();
        self.has_calls = self.has_calls || selection.walk().next_batch()?.is_some();
        self.writer.add(selection, clocks, progress, &self.user)
    }

    /// `caveats` are those of all the selections. They go into the output wherever it has room.
    pub fn finish(self, title: &str, caveats: &[Caveat]) -> Result {
        let own_caveats = self.writer.caveats();
        own_caveats.iter().for_each(|caveat| self.user.tell(&caveat.message));
        let caveats = [caveats, &own_caveats].concat();
        let Self { shared_clocks: clocks, is_sampled, only_counts, .. } = self;
        let about = About { title: title.to_owned(), caveats, clocks, is_sampled, only_counts };
        let Options { format, summed, .. } = self.options;
        let holds_allocations = self.writer.holds_allocations();
        self.writer.finish(&about, &self.user)?;
        if self.has.allocations && !holds_allocations {
            self.user
                .tell("Allocations are left out; art5 and pprof hold them, as do folded and svg with --weight bytes.");
        }
        if self.has.code && format != Format::Art5 {
            self.user.tell("Compiled code is left out; only art5 holds it.");
        }
        let holds_values = format == Format::Art5 || format == Format::Perfetto && !summed;
        if self.has.labels && !holds_values && format != Format::Pprof {
            self.user.tell("Labels are left out; art5, perfetto and pprof hold them, and --label picks their calls.");
        }
        if self.has.values && !holds_values {
            self.user.tell("Captured values are left out; art5 and perfetto hold them.");
        }
        let marks_trigger = matches!(format, Format::Art5 | Format::Perfetto | Format::Chrome | Format::Firefox);
        if self.has.trigger && (summed || !marks_trigger) {
            self.user
                .tell("The triggering call is not marked here; the perfetto, chrome and firefox timelines mark it.");
        }
        let has_others = self.has.allocations && holds_allocations || self.has.code && format == Format::Art5;
        if self.has_waits && self.options.format != Format::Art5 {
            self.user.tell("Waits and GC pauses are not shown as such: their time is in the calls that they held up.");
        }
        if self.options.weight.is_some_and(Weight::is_of_allocations) && !self.has.allocations {
            self.user.tell("There are no allocations to write, so the output is empty.");
        } else if !self.has_calls && !has_others {
            self.user.tell("There are no calls to write, so the output is empty.");
        }
        Ok(())
    }
}
