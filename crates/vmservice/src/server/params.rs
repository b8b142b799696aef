//! Typed parameters. A row of the table lists them in a tuple, and its function gets their values in one.
//!
//! As in Dart's VM, any value may come as a string, which is all that a URL's query can carry.

use serde_json::Value;

use super::envelope::Arguments;
use super::fault::{Fault, Result};
use super::objects::catalog::ClassKey;
use super::objects::ids::{self, Id};
use super::state::State;
use super::streams::ClientId;

/// Of a bad value, as it is quoted in the error.
const MAX_QUOTED_CHARS: usize = 200;

pub(super) struct Call<'a> {
    /// `None` over HTTP.
    pub client: Option<ClientId>,
    pub arguments: &'a Arguments,
}

pub(super) trait Params {
    type Values;
    fn read(&self, call: &Call, state: &State) -> Result<Self::Values>;
}

/// A name, and a function that gives `None` for a bad value.
pub(super) struct Required<T>(pub &'static str, pub fn(&Value, &State) -> Option<T>);
pub(super) struct Optional<T>(pub &'static str, pub fn(&Value, &State) -> Option<T>);
/// `isolateId`, which must name the one isolate, before the other parameters.
pub(super) struct InIsolate<P>(pub P);
/// The same in a service with `--debug`, which is checked first.
pub(super) struct Debugging<P>(pub P);
/// The WebSocket that asks, if it is one.
pub(super) struct Asker;
/// The WebSocket that asks.
pub(super) struct Client;

impl<T> Params for Optional<T> {
    type Values = Option<T>;

    fn read(&self, call: &Call, state: &State) -> Result<Option<T>> {
        let Self(name, parse) = *self;
        let given = call.arguments.get(name).filter(|value| !value.is_null());
        given.map(|value| parse(value, state).ok_or_else(|| bad(name, value))).transpose()
    }
}

impl<T> Params for Required<T> {
    type Values = T;

    fn read(&self, call: &Call, state: &State) -> Result<T> {
        Optional(self.0, self.1).read(call, state)?.ok_or(Fault::MissingParameter(self.0))
    }
}

impl<P: Params> Params for InIsolate<P> {
    type Values = P::Values;

    fn read(&self, call: &Call, state: &State) -> Result<P::Values> {
        check_isolate(call, state).and_then(|()| self.0.read(call, state))
    }
}

fn check_isolate(call: &Call, state: &State) -> Result<()> {
    let is_ours = Required("isolateId", |value, _| ids::is_only(value.as_str()?, ids::ISOLATE)).read(call, state)?;
    is_ours.then_some(()).ok_or(Fault::NO_ISOLATE)
}

impl<P: Params> Params for Debugging<P> {
    type Values = P::Values;

    fn read(&self, call: &Call, state: &State) -> Result<P::Values> {
        state.debugger.as_ref().ok_or(Fault::NEEDS_DEBUG)?;
        check_isolate(call, state).and_then(|()| self.0.read(call, state))
    }
}

impl Params for Asker {
    type Values = Option<ClientId>;

    fn read(&self, call: &Call, _: &State) -> Result<Option<ClientId>> {
        Ok(call.client)
    }
}

impl Params for Client {
    type Values = ClientId;

    fn read(&self, call: &Call, _: &State) -> Result<ClientId> {
        call.client.ok_or(Fault::Disabled("Streams need a WebSocket."))
    }
}

impl Params for () {
    type Values = ();

    fn read(&self, _: &Call, _: &State) -> Result<()> {
        Ok(())
    }
}

macro_rules! tuple_of_params {
    ($($param:ident $position:tt),+) => {
        impl<$($param: Params),+> Params for ($($param,)+) {
            type Values = ($($param::Values,)+);

            fn read(&self, call: &Call, state: &State) -> Result<Self::Values> {
                Ok(($(self.$position.read(call, state)?,)+))
            }
        }
    };
}

tuple_of_params!(A 0, B 1);
tuple_of_params!(A 0, B 1, C 2);

fn bad(name: &'static str, value: &Value) -> Fault {
    let shown = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    Fault::BadParameter(name, shown.chars().take(MAX_QUOTED_CHARS).collect())
}

pub(super) fn text(value: &Value, _: &State) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

pub(super) fn boolean(value: &Value, _: &State) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str()?.parse().ok())
}

pub(super) fn integer(value: &Value, _: &State) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

/// A size or a position.
pub(super) fn natural(value: &Value, state: &State) -> Option<usize> {
    integer(value, state)?.try_into().ok()
}

/// An array, or the string `[a, b]` with or without quotes around its items.
pub(super) fn texts(value: &Value, _: &State) -> Option<Vec<String>> {
    let Some(list) = value.as_str() else { return serde_json::from_value(value.clone()).ok() };
    let items = list.strip_prefix('[')?.strip_suffix(']')?.split(',').map(str::trim).filter(|item| !item.is_empty());
    Some(serde_json::from_str(list).unwrap_or_else(|_| items.map(str::to_owned).collect()))
}

pub(super) fn one_of(choices: &[&'static str], word: &str) -> Option<&'static str> {
    choices.iter().copied().find(|choice| *choice == word)
}

pub(super) fn id(value: &Value, state: &State) -> Option<Id> {
    Id::parse(value.as_str()?, &state.catalog)
}

pub(super) fn class(value: &Value, state: &State) -> Option<ClassKey> {
    if let Id::Class(class) = id(value, state)? { Some(class) } else { None }
}
