//! What every command that reads traces shares: its flags, the opening of files, and the account of what they hold.

mod dumps;
mod flags;
mod folders;
mod interruptions;
mod overview;
mod sides;

pub use dumps::{is_dump, open_dump, open_heap};
pub use flags::{ReaderArgs, ensure_stdin_once};
pub use folders::traces_of_run;
pub use overview::Overview;
pub use sides::SideArgs;
