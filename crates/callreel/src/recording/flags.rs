//! The flags that say what to record, made from the table of options.

use std::time::Duration;

use anyhow::ensure;
use callreel_control::{Conflict, GivenOptions, OPTIONS, OptionRow, RecordOptions, Takes};
use callreel_live::default_clocks;
use callreel_model::Clocks;
use callreel_model::note::Mode;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command};

/// The group of all these flags.
pub const GROUP: &str = "recording";

pub type RecordArgs = RecordFlags<true>;
/// For commands that both record and read, which have the readers' `--clock`.
pub type LiveArgs = RecordFlags<false>;

pub struct RecordFlags<const HAS_CLOCK: bool>(GivenOptions);

impl<const HAS_CLOCK: bool> RecordFlags<HAS_CLOCK> {
    pub fn given_interval(&self) -> Option<Duration> {
        self.0.interval
    }

    fn rows() -> impl Iterator<Item = &'static OptionRow> {
        OPTIONS.iter().filter(|row| row.is_flag && (HAS_CLOCK || row.name != "clock"))
    }
}

impl RecordArgs {
    /// For a target that has a default mode of its own.
    pub fn options_with_default(mut self, mode: Mode) -> Result<RecordOptions, Conflict> {
        self.0.mode.get_or_insert(mode);
        self.options()
    }

    /// Fails if the flags do not go together.
    pub fn options(self) -> Result<RecordOptions, Conflict> {
        self.0.resolve()
    }

    /// For an Android app, whose runtime cannot count.
    pub fn options_for_android(self) -> Result<RecordOptions, Conflict> {
        self.0.tracing_by_default().resolve()
    }
}

impl LiveArgs {
    /// Unless told what to do with calls, the recording has the `usual` mode and keeps JIT code.
    pub fn live_options(self, usual: Mode, clocks: Option<Clocks>) -> anyhow::Result<RecordOptions> {
        let Self(mut given) = self;
        let rest = &mut given.rest;
        if given.mode.is_none() && given.timing.is_none() && rest.include.is_empty() && rest.max_overhead.is_none() {
            given.mode = Some(usual);
            rest.jit = true;
        }
        rest.clocks = clocks.unwrap_or(given.mode.map(default_clocks).unwrap_or_default());
        let options = given.resolve()?;
        ensure!(options.when.is_empty(), "--when saves files, which only `record` and `ctl` do");
        ensure!(!options.live, "--live looks at the heap when a recording ends, which only `record` and `ctl` do");
        Ok(options)
    }
}

fn flag(row: &'static OptionRow) -> Arg {
    // A trial, so that clap names the flag that has a bad value.
    let check = |text: &str| (row.set)(&mut GivenOptions::default(), text).map(|()| text.to_owned());
    let flag = Arg::new(row.name).long(row.name).help(row.help).value_parser(check);
    match row.takes {
        Takes::Nothing => flag.action(ArgAction::Set).num_args(0).default_missing_value(""),
        Takes::One(value) => flag.value_name(value),
        Takes::Many(value) => flag.value_name(value).action(ArgAction::Append),
    }
}

impl<const HAS_CLOCK: bool> clap::Args for RecordFlags<HAS_CLOCK> {
    fn augment_args(command: Command) -> Command {
        let group = ArgGroup::new(GROUP).multiple(true).args(Self::rows().map(|row| row.name));
        command.args(Self::rows().map(flag)).group(group)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const HAS_CLOCK: bool> clap::FromArgMatches for RecordFlags<HAS_CLOCK> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self(GivenOptions::default());
        flags.update_from_arg_matches(matches)?;
        Ok(flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for row in Self::rows() {
            for value in matches.get_many::<String>(row.name).unwrap_or_default() {
                (row.set)(&mut self.0, value).map_err(|error| clap::Error::raw(ErrorKind::ValueValidation, error))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};

    use super::*;

    #[test]
    fn a_switch_is_off_until_it_is_given() {
        let parsed = |words: &[&str]| {
            let matches = RecordArgs::augment_args(Command::new("record")).try_get_matches_from(words).unwrap();
            RecordArgs::from_arg_matches(&matches).unwrap().options().unwrap()
        };
        assert_eq!(parsed(&["record"]), RecordOptions::default());
        assert!(parsed(&["record", "--jit"]).jit);
    }
}
