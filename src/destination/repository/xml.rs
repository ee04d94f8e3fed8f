//! The lists of a dnf repository: a root, and an element for each thing, which is kept as written.

use std::collections::HashMap;
use std::io::BufRead;

use anyhow::{Result, ensure};
use quick_xml::events::Event;

pub use quick_xml::escape::escape;

pub struct XmlRecord {
    pub text: String,
    /// The first value of each element and attribute in it, as `name` and `location@href`.
    values: HashMap<String, String>,
}

impl XmlRecord {
    pub fn get(&self, name: &str) -> &str {
        self.values.get(name).map_or("", String::as_str)
    }
}

/// Hands on each of the root's children with this name. Only `wanted` values are kept.
pub fn each_record(
    xml: impl BufRead,
    name: &str,
    wanted: &[&str],
    mut take: impl FnMut(XmlRecord) -> Result<()>,
) -> Result<()> {
    let mut reader = quick_xml::Reader::from_reader(xml);
    let mut buffer = Vec::new();
    // The names of the elements that have begun and not ended, the root's first.
    let mut open = Vec::<String>::new();
    let mut has_root = false;
    let mut text = quick_xml::Writer::new(Vec::new());
    let mut values = HashMap::new();
    loop {
        buffer.clear();
        let event = reader.read_event_into(&mut buffer)?;
        let mut note = |key: &str, raw: &str| -> Result<()> {
            if wanted.contains(&key) && !values.contains_key(key) {
                values.insert(key.to_owned(), quick_xml::escape::unescape(raw)?.into_owned());
            }
            Ok(())
        };
        match &event {
            Event::Start(tag) | Event::Empty(tag) => {
                let element = tag.name().0.to_owned();
                if wanted.iter().any(|key| key.starts_with(&element)) {
                    for attribute in tag.attributes() {
                        let attribute = attribute?;
                        note(&format!("{element}@{}", attribute.key.0), &attribute.value)?;
                    }
                }
                open.push(element);
                has_root = true;
            }
            Event::Text(text) => note(open.last().map_or("", |it| it), text.trim_ascii())?,
            Event::Eof => {
                ensure!(has_root && open.is_empty(), "it is cut short");
                return Ok(());
            }
            _ => {}
        }
        if open.len() > 1 {
            text.write_event(event.borrow())?;
        }
        if matches!(event, Event::End(_) | Event::Empty(_)) {
            let closed = open.pop();
            if open.len() == 1 {
                let text = String::from_utf8(std::mem::take(text.get_mut()))?;
                let values = std::mem::take(&mut values);
                if closed.as_deref() == Some(name) {
                    take(XmlRecord { text, values })?;
                }
            }
        }
    }
}

/// The same for a small document, all at once.
pub fn records(xml: &str, name: &str, wanted: &[&str]) -> Result<Vec<XmlRecord>> {
    let mut all = Vec::new();
    each_record(xml.as_bytes(), name, wanted, |record| {
        all.push(record);
        Ok(())
    })?;
    Ok(all)
}

#[cfg(test)]
mod tests {
    #[test]
    fn fuzz_a_record_is_part_of_its_list() {
        let seed = r#"<?xml version="1.0"?><all n="2"><x/><p id="a&amp;b"><name>é</name><l href="h"/></p><p/></all>"#;
        let read = |xml: &str| super::records(xml, "p", &["name", "p@id", "l@href"]);
        let first = read(seed).unwrap().remove(0);
        assert_eq!(["name", "p@id", "l@href"].map(|name| first.get(name)), ["é", "a&b", "h"]);
        crate::support::fuzz::text(&[seed], |xml| {
            assert!(read(xml).iter().flatten().all(|record| xml.contains(&record.text)));
        });
    }
}
