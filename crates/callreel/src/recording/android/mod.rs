//! Recording an Android app: `record --android` and `record --ddms`.

mod ddms;
mod device;
mod job;

pub use ddms::record_ddms;
pub use device::{DeviceArgs, record_device};
