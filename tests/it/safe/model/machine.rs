//! A machine that runs crossdock behind proxies of its own, which delay, fail and kill it.

use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, RwLock};
use std::time::Duration;

use crate::support::Run;
use crate::support::changes::Changes;
use crate::support::loopback::{Request, Response};
use crate::support::project::spawn_into;
use crate::support::proxy::{Fault, Proxy, Upstream};

#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    None,
    /// Before the server hears of the request with this number.
    KillBefore(usize),
    KillAfter(usize),
    /// In the middle of the first body from this request on.
    KillAmid(usize),
    /// After so many changes to the folders.
    KillInFolder(usize),
    /// This request, or if true all from it on, with no retry.
    Fail(usize, Fault, bool),
}

pub struct Machine {
    /// Before the place, unless that is a folder, and the registry.
    pub place: Option<Proxy>,
    pub registry: Proxy,
    /// Before other servers, each with the variable that gets its address.
    pub others: Vec<(&'static str, Proxy)>,
    pub dir: tempfile::TempDir,
}

impl Machine {
    pub fn new(place: Option<&str>, registry: &str) -> Self {
        let (place, registry) = (place.map(Proxy::before), Proxy::before(registry));
        Self { place, registry, others: Vec::new(), dir: tempfile::tempdir().unwrap() }
    }

    pub fn place_url(&self) -> &str {
        self.place.as_ref().map_or("", |proxy| &proxy.url)
    }

    /// With a `seed`, some requests are held up. Also says whether the mishap happened.
    pub fn run(
        &self,
        mut command: Command,
        mishap: Mishap,
        seed: Option<u64>,
        folders: Vec<PathBuf>,
    ) -> (Run, bool) {
        command.env("PLACE", self.place_url()).env("AWS_ENDPOINT_URL", self.place_url());
        command.env("REGISTRY", &self.registry.url).env("TMPDIR", self.dir.path());
        command
            .env("HOME", self.dir.path())
            .env("CROSSDOCK_WORK_DIR", self.dir.path().join("work"));
        command.envs(self.others.iter().map(|(name, proxy)| (name, &proxy.url)));
        command.env("CROSSDOCK_LEASE_SECONDS", "4");
        if matches!(mishap, Mishap::Fail(..)) {
            command.env("CROSSDOCK_RETRIES", "0");
        }
        let child: Arc<Mutex<Option<Child>>> = Arc::default();
        let (under_way, struck) = (Arc::new(RwLock::new(())), Arc::new(AtomicUsize::new(0)));
        let (victim, busy, strikes, count) =
            (child.clone(), under_way.clone(), struck.clone(), AtomicUsize::new(0));
        let rule = Arc::new(move |request: &Request, upstream: &Upstream| {
            let (_busy, number) = (busy.read().unwrap(), count.fetch_add(1, SeqCst));
            let mut random = fastrand::Rng::with_seed(seed.unwrap_or(0) + number as u64);
            if seed.is_some() && random.u8(..8) == 0 {
                std::thread::sleep(Duration::from_millis(random.u64(..120)));
            }
            match mishap {
                Mishap::KillBefore(at) if at == number => {}
                Mishap::KillAfter(at) if at == number => drop(upstream.pass(request)),
                Mishap::KillAmid(at) if at <= number && !request.body.is_empty() => {
                    upstream.cut(request)
                }
                Mishap::Fail(at, fault, lasts) if at == number || (lasts && at < number) => {
                    strikes.fetch_add(1, SeqCst);
                    return fault.inject(request, upstream);
                }
                _ => return upstream.pass(request),
            }
            let _ = victim.lock().unwrap().as_mut().unwrap().kill();
            Response(Vec::new())
        });
        let others = self.others.iter().map(|(_, proxy)| proxy);
        for proxy in self.place.iter().chain([&self.registry]).chain(others) {
            let rule = rule.clone();
            proxy.take_requests();
            proxy.set(move |request, upstream| rule(request, upstream));
        }
        let mut changes = Changes::watch(folders);
        let stderr = spawn_into(&child, &mut command);
        if let Mishap::KillInFolder(most) = mishap {
            changes.wait(most, || {
                child.lock().unwrap().as_mut().unwrap().try_wait().unwrap().is_some()
            });
            let _ = child.lock().unwrap().as_mut().unwrap().kill();
        }
        let stderr = std::io::read_to_string(stderr).unwrap();
        let code = child.lock().unwrap().as_mut().unwrap().wait().unwrap().code();
        // What the servers have been sent, they still do.
        std::thread::sleep(Duration::from_millis(if code.is_none() { 30 } else { 0 }));
        drop(under_way.write().unwrap());
        (Run { code, stdout: String::new(), stderr }, code.is_none() || struck.load(SeqCst) > 0)
    }
}
