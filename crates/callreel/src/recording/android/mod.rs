//! The command line's side of Android: `record --android`, `record --ddms` and `serve --ddms`.

mod ddms;
mod device;
mod job;
mod lender;
mod serving;

pub use ddms::record_ddms;
pub use device::{DeviceArgs, record_device};
pub use serving::DdmsArgs;
