//! All the checks of one target: its archives and packages, the project's scripts, and its images.

mod install;
mod package;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};

use self::install::check_program;
use super::TestedRelease;
use super::image::Unpacked;
use super::libraries::UnpackedLibraries;
use super::report::{Check, Status, TargetReport};
use super::runner::{Runner, RunnerChoice};
use super::sandbox::Sandbox;
use crate::destination::renamed;
use crate::model::config::{Argv, Config, Script, SmokeEntry, covers};
use crate::model::manifest::{Archive, Artifact, Binary, Bundle, ImagePlatform, Role};
use crate::model::smoke_check::{self, Expectation, ExpectedOutput};
use crate::model::target::Target;
use crate::model::template::{Vars, render};
use crate::support::process::Invocation;
use crate::support::yaml::At;

pub struct Trial<'a> {
    pub source: &'a TestedRelease,
    pub config: Option<&'a Config>,
    pub target: &'a Target,
    pub runner: RunnerChoice,
    smoke: SmokeEntry,
    vars: Vars,
    libraries: Option<UnpackedLibraries>,
}

fn with_sandbox(vars: &Vars, sandbox: &Sandbox) -> Vars {
    vars.with("home", sandbox.home().display()).with("bin", sandbox.bin().display())
}

/// A program's path is relative to release.yaml, though the command runs in the home folder.
fn render_command(command: &At<Argv>, vars: &Vars) -> Result<Vec<String>> {
    let mut words = command.render(vars)?;
    if let Some(program) = words.first_mut().filter(|program| program.contains('/')) {
        *program = command.place.dir().join(&program).display().to_string();
    }
    Ok(words)
}

impl<'a> Trial<'a> {
    pub fn new(
        source: &'a TestedRelease,
        config: Option<&'a Config>,
        target: &'a Target,
    ) -> Result<Self> {
        let smoke = config.map(|config| config.smoke.clone()).unwrap_or_default();
        let mut trial = Self {
            source,
            config,
            target,
            runner: Err(String::new()),
            smoke,
            libraries: None,
            vars: smoke_check::vars(&source.manifest, &source.url, config, target),
        };
        let entry = config
            .and_then(|config| config.targets.iter().find(|entry| entry.target.target == *target));
        let configured = entry
            .and_then(|entry| entry.runner.as_ref())
            .map(|command| render_command(command, &trial.vars));
        let binaries = Vec::from_iter(trial.bundles().flat_map(|(_, bundle)| bundle.binaries));
        trial.libraries = UnpackedLibraries::new(config, target, &binaries)?;
        trial.runner =
            Runner::choose(target, &binaries, configured.transpose()?, trial.libraries.as_ref());
        Ok(trial)
    }

    pub fn archives(&self) -> impl Iterator<Item = (&'a Artifact, &'a Archive)> {
        self.source
            .manifest
            .archives()
            .filter(|(file, _)| file.target.as_ref() == Some(self.target))
    }

    fn bundles(&self) -> impl Iterator<Item = (&'a Artifact, Bundle<'a>)> {
        self.source.manifest.bundles().filter(|(file, _)| file.target.as_ref() == Some(self.target))
    }

    pub fn run(&self, required: bool) -> TargetReport {
        let mut done =
            vec![Check::of("download shared files".into(), || self.check_shared_files())];
        for (file, archive) in self.archives() {
            self.with_install(&mut done, format!("install {}", file.name), |sandbox, done| {
                let how = self.install(file, archive, sandbox)?;
                for binary in &archive.binaries {
                    let call = |args, runner| {
                        sandbox.installed(
                            [vec![self.file_name(archive, binary)], args].concat(),
                            self.target,
                            runner,
                        )
                    };
                    done.extend(self.start(format!("run {}", binary.name), binary, sandbox, call));
                }
                Ok(how)
            });
        }
        for (file, bundle) in self.bundles().filter(|(file, _)| file.package.is_some()) {
            let install = |sandbox: &Sandbox, done: &mut Vec<Check>| {
                self.package(file, &bundle, sandbox, done)
            };
            self.with_install(&mut done, format!("install {}", file.name), install);
        }
        for script in
            self.smoke.scripts.iter().filter(|script| covers(&script.targets, self.target))
        {
            if let Ok(runner) = &self.runner {
                done.push(Check::of(format!("script {}", script.name), || {
                    self.script(script, runner)
                }));
            }
        }
        // A published release's images are in a registry.
        for (dist, image) in self
            .source
            .dist
            .iter()
            .flat_map(|dist| self.source.manifest.images().map(move |image| (dist, image)))
        {
            for platform in
                image.platforms.iter().filter(|platform| platform.target == *self.target)
            {
                self.with_install(
                    &mut done,
                    format!("unpack image {}", image.name),
                    |sandbox, done| {
                        self.image(
                            &dist.join(crate::pack::image::folder(&image.name)),
                            &image.name,
                            platform,
                            sandbox,
                            done,
                        )
                    },
                );
            }
        }
        TargetReport::new(
            self.target.clone(),
            self.runner.as_ref().map(Runner::name).map_err(String::as_str),
            done,
            required,
        )
    }

    /// Adds the check of an install into a new sandbox, then the checks that `work` made in it.
    fn with_install(
        &self,
        done: &mut Vec<Check>,
        name: String,
        work: impl FnOnce(&Sandbox, &mut Vec<Check>) -> Result<String>,
    ) {
        let mut inside = Vec::new();
        let mut install =
            Check::of(name, || Ok((Status::Inspected, work(&Sandbox::new()?, &mut inside)?)));
        let nested: f64 = inside.iter().map(|check| check.seconds).sum();
        install.seconds = ((install.seconds - nested).max(0.0) * 1000.0).round() / 1000.0;
        done.push(install);
        done.append(&mut inside);
    }

    /// The checksum files and installers, which a user may fetch though these checks don't need to.
    fn check_shared_files(&self) -> Result<(Status, String)> {
        let (manifest, sandbox) = (&self.source.manifest, Sandbox::new()?);
        let is_own =
            |file: &Artifact| file.target.as_ref().is_none_or(|target| target == self.target);
        for file in manifest
            .artifacts
            .iter()
            .filter(|file| (file.checksums.is_some() || file.role == Role::Pointer) && is_own(file))
        {
            self.source.download(file, &sandbox.path("file"))?;
            let mut destinations = self.config.iter().flat_map(|config| &config.publish);
            // Which destination this is can't be told, nor then what it calls a pointer.
            let may_be_renamed =
                destinations.any(|entry| renamed(entry, &manifest.project, &file.name).is_some());
            if self.source.is_latest && file.role == Role::Pointer && !may_be_renamed {
                self.source.check_pointer(file)?;
            }
        }
        Ok((Status::Inspected, String::new()))
    }

    /// Starts one program, unless there is no runner or it is to be skipped.
    fn start<'s>(
        &'s self,
        name: String,
        binary: &Binary,
        sandbox: &Sandbox,
        call: impl FnOnce(Vec<String>, &'s Runner) -> Result<Invocation>,
    ) -> Option<Check> {
        let runner = self.runner.as_ref().ok()?;
        let vars = with_sandbox(&self.vars, sandbox).with("name", &binary.name);
        let planned =
            smoke_check::for_binary(&self.smoke, &self.source.manifest, binary, self.target, &vars)
                .transpose()?;
        let command = planned.as_ref().ok().map(|(args, _)| {
            let words = [&runner.prefix()[..], std::slice::from_ref(&binary.name), args].concat();
            Invocation::new(Path::new("."), words).words()
        });
        let check = Check::of(name, || {
            let (args, expected) = planned?;
            expected.check(&Invocation {
                timeout: smoke_check::timeout(&self.smoke),
                ..call(args, runner)?
            })?;
            Ok((Status::Ran, String::new()))
        });
        let is_default = smoke_check::entry(&self.smoke, &binary.name, self.target).is_none();
        Some(Check { default_for: is_default.then(|| binary.name.clone()), command, ..check })
    }

    fn script(&self, script: &Script, runner: &Runner) -> Result<(Status, String)> {
        let (sandbox, main) = (Sandbox::new()?, self.main_archive());
        for pattern in &script.install {
            let is_there = self.archives().any(|(_, archive)| {
                smoke_check::matches(std::slice::from_ref(pattern), &archive.name)
            });
            ensure!(
                is_there,
                "no archive for {} matches `{pattern}`; correct `install`, or limit the script's `targets`",
                self.target
            );
        }
        let is_wanted = |name: &str| {
            if script.install.is_empty() {
                Some(name) == main
            } else {
                smoke_check::matches(&script.install, name)
            }
        };
        for (file, archive) in self.archives().filter(|(_, archive)| is_wanted(&archive.name)) {
            self.install(file, archive, &sandbox)?;
        }
        ensure!(
            sandbox.bin().exists(),
            "it has nothing to install for {}; limit the script's `targets`",
            self.target
        );
        let vars = with_sandbox(&self.vars, &sandbox).with("name", &script.name);
        let mut env = BTreeMap::from([
            ("CROSSDOCK_VERSION".to_owned(), self.source.manifest.version.to_string()),
            ("CROSSDOCK_TARGET".to_owned(), self.target.to_string()),
            ("CROSSDOCK_BASE_URL".to_owned(), self.source.url.clone()),
        ]);
        for (name, value) in &script.env {
            env.insert(name.clone(), render(value, &vars)?);
        }
        for step in script.run.iter() {
            let words = render_command(&step.command, &vars)?;
            let expect = step.expect.as_ref().map(|text| render(text, &vars)).transpose()?;
            let mut call = sandbox.installed(words.clone(), self.target, runner)?;
            call.env.extend(env.clone());
            call.timeout =
                script.timeout.map_or(smoke_check::timeout(&self.smoke), |timeout| timeout.0);
            let expected = Expectation {
                status: step.status,
                output: ExpectedOutput::Holds(expect.unwrap_or_default()),
            };
            expected
                .check(&call)
                .map_err(|error| anyhow::anyhow!("`{}` {error:#}", words.join(" ")))?;
        }
        Ok((Status::Ran, String::new()))
    }

    fn image(
        &self,
        layout: &Path,
        name: &str,
        platform: &ImagePlatform,
        sandbox: &Sandbox,
        done: &mut Vec<Check>,
    ) -> Result<String> {
        let image = Unpacked::new(layout, platform.digest, sandbox.root())?;
        for binary in &platform.binaries {
            check_program(&image.path(&binary.path), binary, self.target)?;
            let program = image.command(binary, self.target)?;
            let call = |args, runner: &Runner| {
                let mut call = sandbox.command([runner.prefix(), program, args].concat());
                // These name folders of the image, which here are this machine's.
                let own = image.env.iter().filter(|(name, _)| {
                    !["PATH", "HOME", "LD_LIBRARY_PATH", "SSL_CERT_FILE"].contains(&name.as_str())
                });
                let bundle =
                    image.env.get("SSL_CERT_FILE").map(|it| image.path(it).display().to_string());
                call.env.extend(bundle.map(|path| ("SSL_CERT_FILE".into(), path)));
                call.env.extend(own.map(|(name, value)| (name.clone(), value.clone())));
                Ok(call)
            };
            done.extend(self.start(
                format!("run {} in image {name}", binary.name),
                binary,
                sandbox,
                call,
            ));
        }
        Ok(String::new())
    }
}
