//! `publish`, `yank` and `verify --from`, at every kind of destination that takes files.

mod buckets;
mod faults;
mod folder;
mod forges;
mod habits;
pub mod place;
mod promises;
pub mod publisher;
mod refusals;
mod sample;
mod web;
