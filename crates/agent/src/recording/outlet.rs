//! What the agent holds of a recording's output beside the writer, which may open that only at the first call.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, OnceLock};

use callreel_control::{Claim, Destination, OpenError, Opened, Output, Receipt, RecordOptions, Saving};
use callreel_recorder::raw::{Sink, lock};

use crate::stderr::warn;

#[derive(Default)]
pub struct Outlet {
    name: Mutex<String>,
    saving: OnceLock<Option<Saving>>,
    /// Keeps a full recording's file locked, and shows the command line which file an abort may remove.
    plain_file: Mutex<Option<File>>,
}

/// With the writer's part.
pub type Target = (Arc<Outlet>, Sink);

impl Outlet {
    /// For the agent's own options. `None` means that their session is over.
    pub fn of(options: &RecordOptions) -> Result<Option<(Target, Option<Receipt>)>, OpenError> {
        Ok(match &options.output {
            Destination::Session(folder) => {
                options.join(folder)?.map(|(receipt, claim)| (Self::later(claim), Some(receipt)))
            }
            _ => options.open_output()?.map(|opened| (Self::now(announced(opened)), None)),
        })
    }

    pub fn now(output: Output) -> Target {
        let outlet = Arc::new(Self::default());
        let file = outlet.hold(output);
        (outlet, Sink::File(file))
    }

    fn later(claim: Claim) -> Target {
        let outlet = Arc::new(Self { name: claim.name().into(), ..Self::default() });
        let for_writer = outlet.clone();
        let open = move |is_used: bool| {
            if !is_used {
                return claim.open_for_nothing().map_err(std::io::Error::other);
            }
            let opened =
                claim.open().map_err(|error| std::io::Error::other(format!("this JVM is not recorded: {error}")))?;
            Ok(for_writer.hold(announced(opened)))
        };
        (outlet, Sink::Later(Box::new(open)))
    }

    fn hold(&self, Output { file, saving, name }: Output) -> File {
        let is_plain = file.metadata().is_ok_and(|it| it.is_file());
        *lock(&self.name) = name;
        *lock(&self.plain_file) = is_plain.then(|| file.try_clone().ok()).flatten();
        self.saving.get_or_init(|| saving);
        file
    }

    pub fn name(&self) -> String {
        lock(&self.name).clone()
    }

    pub fn saving(&self) -> Option<&Saving> {
        self.saving.get()?.as_ref()
    }

    /// Whether it is open, and nothing can be saved beside it.
    pub fn lacks_saving(&self) -> bool {
        self.saving.get().is_some_and(Option::is_none)
    }

    /// Whether the file had a path, and has none left.
    pub fn is_deleted(&self) -> bool {
        let has_no_links = |file: &File| file.metadata().is_ok_and(|it| it.nlink() == 0);
        let name = self.name();
        let had_path = name.starts_with('/') && !name.starts_with("/dev/") && !name.starts_with("/proc/")
            || name.starts_with("/dev/shm/");
        had_path && lock(&self.plain_file).as_ref().is_some_and(has_no_links)
    }

    /// Nothing more will be written.
    pub fn close(&self) {
        lock(&self.plain_file).take();
        if let Some(Saving::Through(helper)) = self.saving() {
            helper.dismiss();
        }
    }
}

fn announced(opened: Opened) -> Output {
    if let Some(notice) = opened.notice {
        warn(notice);
    }
    opened.output
}
