//! Android's method trace layouts, and the notes that callreel adds to them.
//! Internal to callreel: the API may change in any release.

pub mod layout;
pub mod leb128;
pub mod note;
pub mod read;
pub mod write;
