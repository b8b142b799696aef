//! Messages as bytes: JSON, behind the version of callreel that wrote it.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Reply, Request};
use crate::{Helper, Output, RecordOptions, Saving, Siblings};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("the message is from another version of callreel")]
    OtherVersion,
    #[error("a file did not arrive: the JVM may have too many open")]
    MissingFile,
}

/// A request without its files, which travel beside it as descriptors.
#[derive(Serialize, Deserialize)]
enum SentRequest {
    Start { options: RecordOptions, name: String, saving: Option<SentSaving>, ends_with_connection: bool },
    Snapshot { has_file: bool },
    Walk,
    Plain(Request),
}

#[derive(Serialize, Deserialize)]
enum SentSaving {
    Here { stem: OsString },
    ThroughHelper,
}

impl Request {
    /// The bytes, and the descriptors that must travel with them.
    pub fn encode(self) -> io::Result<(Vec<u8>, Vec<OwnedFd>)> {
        let mut files = Vec::new();
        let sent = match self {
            Self::Start { options, output, ends_with_connection } => {
                files.push(output.file.into());
                let saving = output.saving.map(|saving| match saving {
                    Saving::Here(siblings) => SentSaving::Here { stem: siblings.stem.into() },
                    Saving::Through(helper) => {
                        files.push(helper.0.into());
                        SentSaving::ThroughHelper
                    }
                });
                SentRequest::Start { options, name: output.name, saving, ends_with_connection }
            }
            Self::Snapshot { file } => {
                files.extend(file.map(OwnedFd::from));
                SentRequest::Snapshot { has_file: !files.is_empty() }
            }
            Self::Walk { file } => {
                files.push(file.into());
                SentRequest::Walk
            }
            plain => SentRequest::Plain(plain),
        };
        Ok((encode(&sent)?, files))
    }

    pub fn decode(bytes: &[u8], files: Vec<File>) -> Result<Self, Malformed> {
        let mut files = files.into_iter();
        let mut next_file = || files.next().ok_or(Malformed::MissingFile);
        Ok(match decode(bytes)? {
            SentRequest::Start { options, name, saving, ends_with_connection } => {
                let file = next_file()?;
                let saving = match saving {
                    Some(SentSaving::Here { stem }) => Siblings::of_stem(stem.into()).ok().map(Saving::Here),
                    Some(SentSaving::ThroughHelper) => {
                        Some(Saving::Through(Helper(OwnedFd::from(next_file()?).into())))
                    }
                    None => None,
                };
                Self::Start { options, output: Output { file, saving, name }, ends_with_connection }
            }
            SentRequest::Snapshot { has_file } => Self::Snapshot { file: has_file.then(next_file).transpose()? },
            SentRequest::Walk => Self::Walk { file: next_file()? },
            SentRequest::Plain(request) => request,
        })
    }
}

impl Reply {
    pub fn encode(&self) -> io::Result<Vec<u8>> {
        encode(self)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        decode(bytes)
    }
}

fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok(serde_json::to_vec(&(VERSION, message))?)
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Malformed> {
    match serde_json::from_slice(bytes) {
        Ok((VERSION, message)) => Ok(message),
        _ => Err(Malformed::OtherVersion),
    }
}
