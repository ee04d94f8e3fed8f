//! The source's order and names, held against ARCHITECTURE.md.

use std::collections::{BTreeMap, BTreeSet};

use syn::visit::Visit;
use syn::{Item, UseTree};

use super::{ROOT, files};

type Module = Vec<String>;

/// What one file names and declares, outside its tests.
#[derive(Default)]
struct Names {
    paths: Vec<Vec<String>>,
    types: Vec<String>,
}

impl Names {
    fn add_use(&mut self, mut path: Vec<String>, tree: &UseTree) {
        match tree {
            UseTree::Path(part) => {
                path.push(part.ident.to_string());
                return self.add_use(path, &part.tree);
            }
            UseTree::Group(all) => {
                return all.items.iter().for_each(|it| self.add_use(path.clone(), it));
            }
            UseTree::Name(last) => path.push(last.ident.to_string()),
            UseTree::Rename(last) => path.push(last.ident.to_string()),
            UseTree::Glob(_) => {}
        }
        self.paths.push(path);
    }
}

impl Visit<'_> for Names {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(inner) if inner.ident == "tests" => {}
            Item::Use(item) => self.add_use(Vec::new(), &item.tree),
            _ => syn::visit::visit_item(self, item),
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|part| part.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }
}

fn modules() -> BTreeMap<Module, Names> {
    let mut modules = BTreeMap::new();
    for (path, source) in files("src").filter(|(path, _)| !path.ends_with("fuzz.rs")) {
        let path = path.strip_prefix(format!("{ROOT}/src")).unwrap().with_extension("");
        let parts = path.iter().map(|part| part.to_str().unwrap().to_owned());
        let module = parts.filter(|part| !["mod", "lib", "main"].contains(&&**part)).collect();
        let (file, mut names) = (syn::parse_file(&source).unwrap(), Names::default());
        names.visit_file(&file);
        names.types.extend(file.items.iter().filter_map(|item| match item {
            Item::Struct(it) => Some(it.ident.to_string()),
            Item::Enum(it) => Some(it.ident.to_string()),
            Item::Trait(it) => Some(it.ident.to_string()),
            Item::Type(it) => Some(it.ident.to_string()),
            _ => None,
        }));
        modules.insert(module, names);
    }
    modules
}

/// The module that a path leads to, through a folder's `pub use`.
fn resolve(modules: &BTreeMap<Module, Names>, from: &Module, path: &[String]) -> Module {
    let mut at = from.clone();
    for part in path {
        let below = [&at[..], std::slice::from_ref(part)].concat();
        match &**part {
            "crate" => at.clear(),
            "super" => _ = at.pop(),
            _ if modules.contains_key(&below) => at = below,
            _ => {
                let passed_on =
                    modules[&at].paths.iter().filter(|it| it.len() > 1 && it.last() == Some(part));
                let mut children = passed_on.map(|it| [&at[..], &it[..1]].concat());
                return children.find(|child| modules.contains_key(child)).unwrap_or(at.clone());
            }
        }
    }
    at
}

/// For each file and folder, the others in the same folder that it imports.
fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let (modules, mut imports) = (modules(), BTreeMap::<_, BTreeSet<_>>::new());
    for (from, names) in &modules {
        for to in names.paths.iter().map(|path| resolve(&modules, from, path)) {
            if let Some(fork) = from.iter().zip(&to).position(|(a, b)| a != b) {
                imports.entry(from[..=fork].to_vec()).or_default().insert(to[..=fork].to_vec());
            }
        }
    }
    imports
}

#[test]
fn the_code_map_has_every_stage_below_those_that_it_imports() {
    let page = std::fs::read_to_string(format!("{ROOT}/ARCHITECTURE.md")).unwrap();
    let rows = page.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("/` |"));
    let map = Vec::from_iter(rows.map(|(stage, _)| vec![stage.to_owned()]).skip(1));
    let stages = BTreeSet::from_iter(modules().into_keys().filter(|module| module.len() == 1));
    assert_eq!(BTreeSet::from_iter(map.clone()), stages);
    let imports = imports();
    for (at, stage) in map.iter().enumerate().filter(|(_, stage)| imports.contains_key(*stage)) {
        let later = Vec::from_iter(map[at..].iter().filter(|it| imports[stage].contains(*it)));
        assert!(later.is_empty(), "{stage:?} imports {later:?}");
    }
}

#[test]
fn no_folder_has_a_circle_of_imports() {
    let mut left = imports();
    assert!(left.keys().any(|module| module.len() > 3));
    loop {
        let before = BTreeSet::from_iter(left.keys().cloned());
        left.retain(|_, imported| !imported.is_disjoint(&before));
        if left.len() == before.len() {
            break;
        }
    }
    assert!(left.is_empty(), "these are in a circle, or import one: {:?}", left.keys());
}

#[test]
fn a_types_name_means_one_thing() {
    let (modules, mut seen) = (modules(), BTreeMap::new());
    for (module, names) in &modules {
        // Each command has its `Args`, and each system its `Guard`.
        for name in names.types.iter().filter(|name| !["Args", "Guard"].contains(&name.as_str())) {
            assert_eq!(seen.insert(name, module), None, "{name} is also in {module:?}");
        }
    }
}
