//! The real binary against real peers, a module per topic. One test binary links once.
#![cfg(unix)]

mod support;

mod archives;
mod audit;
mod bases;
mod cargo;
mod commands;
mod config;
mod dist;
mod faults;
mod forms;
mod go;
mod goreleaser;
mod hosts;
mod house;
mod init;
mod inspect;
mod install;
mod limits;
mod linux;
mod native;
mod network;
mod notes;
mod projects;
mod publish;
mod pulumi;
mod registry;
mod registry_habits;
mod safe;
mod sample;
mod sbom;
mod shape;
mod signing;
mod start;
mod surroundings;
mod switch;
mod targets;
mod toolchains;
mod truth;
mod whole;
