//! The YAML that `init` writes: keys in the order given, short lists on one line, few quotes.

use crate::support::text::join;
use crate::support::yaml::quote;

const WIDTH: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub enum Doc {
    Text(String),
    Flag(bool),
    List(Vec<Doc>),
    /// `[]`, where that differs from leaving the key out.
    Empty,
    Map(Map),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Map(Vec<(String, Doc)>);

impl Map {
    /// Sets or replaces a key. An empty list or map is left out.
    pub fn set(&mut self, key: &str, value: impl Into<Doc>) {
        let value = value.into();
        if value == Doc::List(Vec::new()) || value == Doc::Map(Map::default()) {
            return;
        }
        match self.0.iter_mut().find(|(own, _)| own == key) {
            Some((_, own)) => *own = value,
            None => self.0.push((key.to_owned(), value)),
        }
    }

    /// Does nothing unless the key has a list.
    pub fn add_to_list(&mut self, key: &str, value: impl Into<Doc>) {
        if let Some((_, Doc::List(list))) = self.0.iter_mut().find(|(own, _)| own == key) {
            list.push(value.into());
        }
    }

    pub fn with(mut self, key: &str, value: impl Into<Doc>) -> Self {
        self.set(key, value);
        self
    }

    /// Sets a key if there is a value for it.
    pub fn maybe(self, key: &str, value: Option<impl Into<Doc>>) -> Self {
        value.into_iter().fold(self, |map, value| map.with(key, value))
    }

    /// Adds the keys of `other`.
    pub fn and(self, other: Self) -> Self {
        other.0.into_iter().fold(self, |map, (key, value)| map.with(&key, value))
    }

    /// The short form, where only the first key is set.
    pub fn short(mut self) -> Doc {
        if self.0.len() == 1 { self.0.remove(0).1 } else { self.into() }
    }

    /// The text of a whole file, with blank lines around its sections.
    pub fn to_yaml(&self) -> String {
        let (mut text, mut after_section) = (String::new(), false);
        for (key, value) in &self.0 {
            let lines = entry(key, value, 0);
            if !text.is_empty() && (after_section || lines.len() > 1) {
                text.push('\n');
            }
            after_section = lines.len() > 1;
            text += &(lines.join("\n") + "\n");
        }
        text
    }
}

impl Doc {
    /// The value as the rest of a line that has `used` columns, if it belongs on one.
    fn inline(&self, used: usize) -> Option<String> {
        match self {
            Self::Text(text) => Some(quote(text)),
            Self::Flag(flag) => Some(flag.to_string()),
            Self::Empty => Some("[]".into()),
            Self::List(items) if items.iter().all(|item| matches!(item, Self::Text(_))) => {
                let line = format!("[{}]", join(items.iter().filter_map(|i| i.inline(0)), ", "));
                (used + line.len() <= WIDTH).then_some(line)
            }
            _ => None,
        }
    }

    fn block(&self, indent: usize) -> Vec<String> {
        let item = |item: &Doc| {
            let lines = item.inline(indent + 2).map_or_else(|| item.block(indent + 2), |l| vec![l]);
            let marks = ["- "].into_iter().chain(std::iter::repeat("  "));
            marks.zip(lines).map(|(mark, line)| format!("{mark}{line}")).collect::<Vec<_>>()
        };
        match self {
            Self::List(items) => items.iter().flat_map(item).collect(),
            Self::Map(map) => map.0.iter().flat_map(|(k, value)| entry(k, value, indent)).collect(),
            scalar => scalar.inline(indent).into_iter().collect(),
        }
    }
}

fn entry(key: &str, value: &Doc, indent: usize) -> Vec<String> {
    let key = quote(key);
    if let Some(line) = value.inline(indent + key.len() + 2) {
        return vec![format!("{key}: {line}")];
    }
    let below = value.block(indent + 2).into_iter().map(|line| format!("  {line}"));
    [format!("{key}:")].into_iter().chain(below).collect()
}

impl From<String> for Doc {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Doc {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<bool> for Doc {
    fn from(flag: bool) -> Self {
        Self::Flag(flag)
    }
}

impl From<Map> for Doc {
    fn from(map: Map) -> Self {
        Self::Map(map)
    }
}

impl<T: Into<Doc>> From<Vec<T>> for Doc {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::support::yaml::Node;

    #[test]
    fn any_text_reads_back() {
        let mut random = fastrand::Rng::with_seed(1);
        let parts: Vec<&str> =
            "a|1|-| |:|#|'|\"|\\|\n|\t|{{|}|[|,|*|&|.|null|~|é|=|$|@|%|?".split('|').collect();
        for _ in 0..2000 {
            let text = join((0..random.usize(..5)).filter_map(|_| random.choice(&parts)), "");
            let map = Map::default().with("one", &*text).with("two", vec![&*text, &*text]);
            let yaml = map.to_yaml();
            let tree = Node::parse(&yaml, "x".as_ref()).unwrap_or_else(|e| panic!("{yaml}{e}"));
            let read: BTreeMap<String, Vec<String>> = tree.read().unwrap();
            assert_eq!(read["one"], [&*text], "{yaml}");
            assert_eq!(read["two"], [&*text, &*text], "{yaml}");
        }
    }
}
