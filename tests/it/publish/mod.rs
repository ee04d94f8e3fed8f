//! `publish`, `yank` and `verify --from`, at every kind of destination that takes files.

mod buckets;
mod faults;
mod folder;
mod forges;
mod habits;
mod place;
mod promises;
mod publisher;
mod refusals;
mod sample;
mod web;
