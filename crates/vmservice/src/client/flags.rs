//! The VM's flags for its profiler, which a recording sets and then puts back.

use std::time::Duration;

use serde_json::json;

use super::connection::Connection;
use super::replies::{FlagList, Ignored};
use super::ring::Ring;
use super::{ClientError, User};

const SWITCH: &str = "profiler";
const PERIOD: &str = "profile_period";
const DEFAULT_PERIOD_US: u64 = 1000;
const LEAST_PERIOD_US: u64 = 50;
const DEFAULT_DEPTH: u64 = 128;

pub struct Profiler {
    is_on: bool,
    pub period_us: u64,
    pub ring: Ring,
    /// Its ring takes no more samples once it is full.
    pub keeps_the_first: bool,
    /// Names and earlier values.
    changed: Vec<(&'static str, String)>,
}

impl Profiler {
    pub fn read(connection: &mut Connection) -> Result<Self, ClientError> {
        let FlagList { flags } = connection.call("getFlagList", json!({}))?;
        let value = |name| flags.iter().find(|flag| flag.name == name).and_then(|flag| flag.value_as_string.as_ref());
        let number = |name| value(name).and_then(|text| text.parse::<u32>().ok()).map(u64::from);
        let period_us = number(PERIOD).unwrap_or(DEFAULT_PERIOD_US).max(LEAST_PERIOD_US);
        let depth = number("max_profile_depth").unwrap_or(DEFAULT_DEPTH);
        Ok(Self {
            is_on: value(SWITCH).is_none_or(|value| value == "true"),
            period_us,
            ring: Ring::sized_for(number("sample_buffer_duration").unwrap_or(0), period_us, depth),
            keeps_the_first: value("profile_startup").is_some_and(|value| value == "true"),
            changed: Vec::new(),
        })
    }

    pub fn start(
        &mut self,
        connection: &mut Connection,
        interval: Option<Duration>,
        user: &dyn User,
    ) -> Result<(), ClientError> {
        let asked_us = interval.map_or(self.period_us, |interval| interval.as_micros() as u64);
        if asked_us < LEAST_PERIOD_US {
            user.tell(&format!("a Dart VM samples no faster than every {LEAST_PERIOD_US} us"));
        }
        if !self.is_on {
            set(connection, SWITCH, "true").map_err(|error| ClientError::ProfilerOff(error.to_string()))?;
            self.changed.push((SWITCH, "false".into()));
            user.tell("the Dart VM's profiler was off, and is switched on for this recording");
        }
        let period_us = asked_us.max(LEAST_PERIOD_US);
        if period_us != self.period_us {
            set(connection, PERIOD, &period_us.to_string())?;
            self.changed.push((PERIOD, self.period_us.to_string()));
            self.period_us = period_us;
        }
        Ok(())
    }

    pub fn restore(&mut self, connection: &mut Connection) {
        // A failure means that the VM has gone, and its flags with it.
        let _ = self.changed.drain(..).rev().try_for_each(|(name, value)| set(connection, name, &value));
    }
}

fn set(connection: &mut Connection, name: &str, value: &str) -> Result<(), ClientError> {
    connection.call::<Ignored>("setFlag", json!({"name": name, "value": value})).map(drop)
}
