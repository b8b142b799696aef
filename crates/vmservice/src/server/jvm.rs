//! What the service asks of a JVM that is running.

use std::io;

use callreel_analysis::Selection;
use callreel_control::{AskError, ClassDetails, ClientError, HeapRow, LoadedClass, Memory, Process, RecordOptions};
use callreel_heap::HeapError;
use callreel_live::{LiveError, LiveRecording};

#[derive(Debug, thiserror::Error)]
pub enum JvmError {
    #[error(transparent)]
    Question(#[from] AskError),
    #[error(transparent)]
    Recording(#[from] LiveError),
    #[error(
        "Android's tools have this JVM, over DDMS. A new recording begins once they stop tracing, sampling and tracking \
         allocations"
    )]
    TakenByDdms,
    #[error("it is a hidden class, as those of lambdas are, and these cannot be traced")]
    HiddenClass,
    #[error(transparent)]
    Connection(#[from] ClientError),
    #[error(transparent)]
    Dump(#[from] HeapError),
    #[error("cannot use a temporary file: {0}; set TMPDIR to a folder that you can write, with room")]
    File(#[from] io::Error),
}

pub trait Jvm: Send {
    fn pid(&self) -> u32;
    /// Those of the recording.
    fn options(&self) -> &RecordOptions;
    /// After this is true, only [`Self::trace`] is called, and once.
    fn has_ended(&self) -> bool;
    /// How often a new recording, with times from zero, has taken the place of the last.
    fn restarts(&self) -> u64 {
        0
    }
    /// The recording, with all that happened before this call.
    fn trace(&self) -> Result<Selection, JvmError>;
    fn loaded_classes(&self) -> Result<Vec<LoadedClass>, JvmError>;
    /// `None` if the class has been unloaded.
    fn describe(&self, class_id: u64) -> Result<Option<ClassDetails>, JvmError>;
    /// Cheap enough to be asked twice a second.
    fn memory(&self) -> Result<Memory, JvmError>;
    /// Of the whole process, if the system tells.
    fn resident_bytes(&self) -> Option<u64>;
    fn heap(&self, collect_first: bool) -> Result<Vec<HeapRow>, JvmError>;
    /// Returns once it is in effect.
    fn trace_allocations(&self, class: &str, enable: bool) -> Result<(), JvmError>;
}

impl Jvm for LiveRecording {
    fn pid(&self) -> u32 {
        self.client().pid()
    }

    fn options(&self) -> &RecordOptions {
        self.options()
    }

    fn has_ended(&self) -> bool {
        self.has_ended()
    }

    fn trace(&self) -> Result<Selection, JvmError> {
        Ok(self.read()?)
    }

    fn loaded_classes(&self) -> Result<Vec<LoadedClass>, JvmError> {
        Ok(self.client().classes()?)
    }

    fn describe(&self, class_id: u64) -> Result<Option<ClassDetails>, JvmError> {
        Ok(self.client().class(class_id)?)
    }

    fn memory(&self) -> Result<Memory, JvmError> {
        Ok(self.client().memory()?)
    }

    fn resident_bytes(&self) -> Option<u64> {
        Process::find(self.pid()).ok()?.resident_bytes()
    }

    fn heap(&self, collects_first: bool) -> Result<Vec<HeapRow>, JvmError> {
        Ok(self.client().heap(collects_first)?)
    }

    fn trace_allocations(&self, class: &str, is_on: bool) -> Result<(), JvmError> {
        Ok(self.client().trace_allocations(class, is_on)?)
    }
}
