//! Getting a release to its users: installers, package managers, smoke tests and merging.

mod binstall;
mod merge;
mod packages;
mod powershell;
mod sample;
mod sh;
mod shop;
mod smoke;
mod upgrades;
