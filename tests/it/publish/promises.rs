//! The promises that hold at every kind of destination.

use super::place::{Place, Reader};
use crate::support::loopback::Response;

pub fn pointers_follow_the_highest_stable_version(place: &Place) {
    let Place { publisher, reader, proxy, from } = place;
    let latest = || reader.latest().unwrap();
    publisher.ok("1.1.0", "publish --dry-run");
    assert_eq!(proxy.take_writes(), [""; 0]);
    for (version, highest) in
        [("1.1.0", "1.1.0"), ("1.2.0", "1.2.0"), ("1.1.5", "1.2.0"), ("2.0.0-rc.1", "1.2.0")]
    {
        publisher.ok(version, "publish");
        reader.whole(version).unwrap();
        assert_eq!(latest(), highest, "after {version}");
    }
    assert_eq!(reader.versions().len(), 4);

    proxy.take_requests();
    publisher.ok("1.2.0", "publish");
    publisher.ok("1.1.5", "publish");
    publisher.rebuild_differently("1.1.0");
    publisher.fails("1.1.0", "publish", 1, "never changes");
    publisher.fails("1.2.0", "publish --abandon", 1, "users have seen 1.2.0");
    assert_eq!(proxy.take_writes(), [""; 0]);
    assert!(publisher.ok("1.2.0", &format!("verify --from {from}")).contains("1.2.0"));

    publisher.ok("1.2.0", "yank 1.2.0");
    assert_eq!(latest(), "1.1.5");
    reader.whole("1.2.0").unwrap();
    publisher.ok("1.2.0", "publish");
    assert_eq!(latest(), "1.1.5", "publishing again must not undo a yank");
    publisher.ok("1.2.0", "yank 1.2.0 --undo");
    assert_eq!(latest(), "1.2.0");
    publisher.fails("1.2.0", "yank 9.9.9", 1, "is not published");

    publisher.ok("3.0.0", "publish --channel nightly");
    assert_eq!(latest(), "1.2.0");
    assert!(!reader.finds("3.0.0"));
    let channel = if matches!(reader, Reader::Flat(_)) {
        "/channels/nightly"
    } else {
        "?tag_prefix=nightly-"
    };
    assert!(publisher.ok("3.0.0", &format!("verify --from {from}{channel}")).contains("3.0.0"));
    // A yank finds the channel, also for a version that is no release.
    publisher.ok("1.2.0", "publish --channel nightly");
    assert!(publisher.ok("3.0.0", "yank 3.0.0").contains("yank    3.0.0"));
    let current = format!("verify --from {from}{channel}");
    if matches!(reader, Reader::Flat(_)) {
        assert!(publisher.ok("3.0.0", &current).contains("1.2.0"));
    }
    assert_eq!(publisher.ok("1.2.0", "yank 1.2.0").matches("yank    1.2.0").count(), 2);
    assert_eq!(publisher.ok("1.2.0", "yank 1.2.0 --undo").matches("restore 1.2.0").count(), 2);

    publisher.ok("1.3.0+abc", "publish");
    assert_eq!(latest(), "1.3.0+abc");
    assert!(reader.file("1.3.0+abc", "acme-v1.3.0-linux-arm64.tar.gz").is_some());
    publisher.ok("1.3.0+abc", &format!("verify --from {from} --version 1.3.0"));
    for clash in ["1.3.0+def", "1.3.0"] {
        publisher.fails(clash, "publish", 1, "would both be downloaded as 1.3.0");
    }
}

pub fn an_unshown_version_can_be_abandoned(place: &Place) {
    let Place { publisher, reader, proxy, .. } = place;
    proxy.set(|request, upstream| match request.method.as_str() {
        "PUT" | "POST" if request.target.contains("-manifest.json") => Response::new(400, "no"),
        _ => upstream.pass(request),
    });
    publisher.fails("4.0.0", "publish", 1, "a rerun continues");
    proxy.heal();
    assert!(!reader.finds("4.0.0"));
    publisher.rebuild_differently("4.0.0");
    publisher.fails("4.0.0", "publish", 1, "--abandon");
    proxy.take_requests();
    assert!(publisher.ok("4.0.0", "publish --abandon --dry-run").contains("remove"));
    assert_eq!(proxy.take_writes(), [""; 0]);
    publisher.ok("4.0.0", "publish --abandon");
    assert!(publisher.ok("4.0.0", "publish --abandon").contains("nothing to do"));
    publisher.ok("4.0.0", "publish");
    reader.whole("4.0.0").unwrap();
}

pub fn publishers_at_once_lose_nothing(place: &Place) {
    let versions = ["5.3.0", "5.0.0", "5.2.0", "5.1.0"];
    versions.iter().for_each(|version| place.publisher.release(version));
    std::thread::scope(|scope| {
        for version in versions {
            scope.spawn(move || place.publisher.ok(version, "publish"));
        }
    });
    let listed = place.reader.versions();
    assert!(versions.iter().all(|version| listed.contains(*version)), "{listed:?}");
    assert_eq!(place.reader.latest().unwrap(), "5.3.0");
}

pub fn all(place: &Place) {
    pointers_follow_the_highest_stable_version(place);
    an_unshown_version_can_be_abandoned(place);
    publishers_at_once_lose_nothing(place);
}
