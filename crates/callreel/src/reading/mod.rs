//! What every command that reads traces shares: its flags, the opening of files, and the account of what they hold.

mod flags;
mod folders;
mod interruptions;
mod overview;
mod sides;

pub use flags::ReaderArgs;
pub use folders::traces_of_run;
pub use overview::Overview;
pub use sides::SideArgs;
