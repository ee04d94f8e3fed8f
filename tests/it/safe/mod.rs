//! Nothing published is lost or forged, and nothing private leaks.

mod files;
mod forgery;
mod losses;
#[cfg(target_os = "linux")]
mod model;
mod secrets;
mod turns;
