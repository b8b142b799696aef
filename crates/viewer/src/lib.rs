//! The viewer's server and page. Internal to callreel: the API may change in any release.
//!
//! The trace stays in this process, and the page asks for what is on screen. `routes.rs` lists the questions,
//! `timeline/` answers those about single calls from a zoom index, and `replies/` those about sums, with the same rows
//! as `report`. The page's sources are in `web/`.

mod answers;
mod document;
mod heap;
mod live;
mod page;
mod question;
mod replies;
mod routes;
mod scope;
mod search;
mod standalone;
mod timeline;
mod viewer;
mod work;

pub use document::Document;
pub use heap::HeapDocument;
pub use live::Live;
pub use question::Refusal;
pub use standalone::Standalone;
pub use viewer::Viewer;
