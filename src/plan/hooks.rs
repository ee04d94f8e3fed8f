//! Users' commands: hooks and `command` builds.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::builds::Order;
use super::{
    BinaryHook, BuildProgram, CommandBuild, Hooked, Planner, Platform, UserCommand, Work, query,
    render,
};
use crate::model::config::{Argv, Hook, covers};
use crate::model::target::Target;
use crate::model::template::Vars;
use crate::support::files::normalize;
use crate::support::pattern::glob;
use crate::support::process::{DEFAULT_TIMEOUT, Invocation};
use crate::support::yaml::{At, Short};

pub(super) fn target_env(target: &Target) -> [(String, String); 3] {
    [("TARGET", target.slug()), ("OS", target.os().into()), ("ARCH", target.arch().into())]
        .map(|(name, value)| (format!("CROSSDOCK_{name}"), value))
}

/// The file that hooks are to work on.
pub(super) struct HookedFile<'p> {
    pub name: &'p str,
    pub platform: &'p Platform,
    pub path: PathBuf,
    pub vars: &'p Vars,
}

impl Planner<'_> {
    pub(super) fn before_hooks(&mut self) -> Vec<Invocation> {
        let hooks = &self.scope.config.hooks;
        for hook in hooks.before.iter().chain(&hooks.binary).chain(&hooks.archive) {
            let checked = self.check_selectors(&hook.targets);
            self.state.problems.keep(checked);
        }
        for hook in &hooks.binary {
            self.state.problems.keep(self.scope.catalog.select(&hook.only));
        }
        let mut calls = Vec::new();
        for hook in &hooks.before {
            if !hook.only.is_empty() || hook.inputs.is_some() || hook.lock.is_some() {
                let error = hook.error(
                    "a `before` hook runs once and alone; remove `only`, `inputs` and `lock`",
                );
                self.state.problems.add(error);
            }
            if self.is_due(hook) && self.selected.iter().any(|target| covers(&hook.targets, target))
            {
                let command = self.hook(hook, &self.vars.clone());
                calls.extend(self.state.problems.keep(command).map(|command| command.call));
            }
        }
        calls
    }

    pub(super) fn command(&mut self, order: &Order) -> Result<BuildProgram> {
        let Order { name, platform, entry, .. } = order;
        let output =
            self.scratch("command", platform, name, &format!("{name}{}", platform.target.exe()));
        let vars = order.vars.with("output", output.display());
        let argv = entry.command.as_ref().context("no command")?;
        let mut call = self.call(order, &vars)?;
        call.env.insert("CROSSDOCK_OUTPUT".into(), output.display().to_string());
        call.env.extend(target_env(&platform.target));
        let command = self.user_command(call, argv, entry.inputs.as_deref(), &vars)?;
        let accepts_stubs = entry.cgo == Some(false);
        let work = Work::Command(CommandBuild {
            name: (*name).to_owned(),
            command,
            output,
            accepts_stubs,
        });
        let step = self.add_for(&format!("make {name}"), platform, Vec::new(), work);
        self.state.steps[step].locks.extend(entry.lock.clone());
        Ok(BuildProgram { step, name: (*name).to_owned() })
    }

    pub(super) fn binary_hooks(
        &mut self,
        order: &Order,
        program: BuildProgram,
    ) -> Result<BuildProgram> {
        let Order { name, platform, vars, .. } = order;
        let path =
            self.scratch("hook", platform, name, &format!("{name}{}", platform.target.exe()));
        let subject = HookedFile { name, platform, path, vars };
        let Some((hooks, locks)) = self.hooks_on(&self.scope.config.hooks.binary, subject)? else {
            return Ok(program);
        };
        let (label, made) = (format!("hooks on {name}"), program.name.clone());
        let step = self.add_for(
            &label,
            platform,
            vec![program.step],
            Work::Hook(BinaryHook { program, hooks }),
        );
        self.state.steps[step].locks = locks;
        Ok(BuildProgram { step, name: made })
    }

    /// Those of `hooks` that apply to the subject, and their locks.
    pub(super) fn hooks_on(
        &mut self,
        hooks: &[At<Short<Hook>>],
        subject: HookedFile,
    ) -> Result<Option<(Hooked, Vec<String>)>> {
        let HookedFile { name, platform, path, vars } = subject;
        let (mut commands, mut locks) = (Vec::new(), Vec::new());
        for hook in hooks {
            let named: Vec<_> =
                hook.only.iter().map(|only| self.only_glob(only)).collect::<Result<_>>()?;
            let is_named = named.is_empty() || named.iter().any(|glob| glob.is_match(name));
            if is_named && self.is_due(hook) && covers(&hook.targets, &platform.serves) {
                let mut command = self.hook(hook, &vars.with("path", path.display()))?;
                command.call.env.extend(target_env(&platform.target));
                command.call.env.insert("CROSSDOCK_PATH".into(), path.display().to_string());
                commands.push(command);
                locks.extend(hook.lock.clone());
            }
        }
        Ok((!commands.is_empty()).then_some((Hooked { commands, path }, locks)))
    }

    pub(super) fn only_glob(&self, only: &At<String>) -> Result<globset::GlobMatcher> {
        only.blame(glob(&render(only, &self.vars)?))
    }

    fn is_due(&self, hook: &Hook) -> bool {
        !self.scope.identity.snapshot || hook.snapshots != Some(false)
    }

    fn hook(&mut self, hook: &At<Short<Hook>>, vars: &Vars) -> Result<UserCommand> {
        let dir = hook.dir.as_ref().map(|dir| render(dir, vars)).transpose()?.unwrap_or_default();
        let call = Invocation {
            env: self.env(&[&hook.env], vars)?,
            timeout: hook.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0),
            ..Invocation::new(&normalize(&hook.place.dir().join(dir)), [""; 0])
        };
        self.user_command(call, &hook.command, hook.inputs.as_deref(), vars)
    }

    pub(super) fn user_command(
        &mut self,
        mut call: Invocation,
        argv: &At<Argv>,
        inputs: Option<&[At<String>]>,
        vars: &Vars,
    ) -> Result<UserCommand> {
        call.argv = argv.render(vars)?;
        let mut declare = |pattern: &At<String>| {
            let query = query(pattern, vars)?;
            self.require(
                pattern,
                &query,
                "an input that matches nothing would hide changes, so fix or remove it",
            )?;
            Ok(query)
        };
        let inputs = inputs
            .map(|patterns| patterns.iter().map(&mut declare).collect::<Result<_>>())
            .transpose()?;
        Ok(UserCommand { call, inputs })
    }
}
