//! The real binary against real peers, a module per topic. One test binary links once.
#![cfg(unix)]

mod support;

mod install;
mod publish;
mod sample;
