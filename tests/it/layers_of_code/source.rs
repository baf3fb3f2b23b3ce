//! Reads which paths a Rust file names, and so which other files.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{TokenStream, TokenTree};
use syn::UseTree;
use syn::visit::{self, Visit};

/// For each file, the other files that it names.
pub type Imports = BTreeMap<String, BTreeSet<String>>;

type Segments = Vec<String>;

pub struct Source {
    /// Relative to `src/`.
    pub file: String,
    module: Segments,
    mentions: Vec<Mention>,
    calls_elapsed: bool,
    /// The module that the visitor is in.
    scope: Segments,
}

/// A path as it is written, in a `use` or in the code.
struct Mention {
    /// The module that it is written in, which may be one inside the file.
    scope: Segments,
    path: Segments,
    /// The name that a `use` gives it, which is `*` for a glob.
    binds: Option<String>,
}

impl Source {
    pub fn parse(file: &str, text: &str) -> Self {
        let mut module: Segments = file.trim_end_matches(".rs").split('/').map(String::from).collect();
        module.pop_if(|last| last == "mod" || file == "lib.rs");
        let mut source =
            Self { file: file.into(), scope: module.clone(), module, mentions: Vec::new(), calls_elapsed: false };
        source.visit_file(&syn::parse_file(text).unwrap_or_else(|error| panic!("{file}: {error}")));
        source
    }

    pub fn reads_the_clock(&self) -> bool {
        self.calls_elapsed || self.mentions.iter().any(|mention| mention.path.last().is_some_and(|last| last == "now"))
    }

    fn mention(&mut self, path: Segments, binds: Option<String>) {
        self.mentions.push(Mention { scope: self.scope.clone(), path, binds });
    }

    fn import(&mut self, mut path: Segments, tree: &UseTree) {
        let (last, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.import(path, &step.tree);
            }
            UseTree::Group(group) => return group.items.iter().for_each(|item| self.import(path.clone(), item)),
            UseTree::Glob(_) => return self.mention(path, Some("*".into())),
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        if last != "self" {
            path.push(last.to_string());
        }
        let name = alias.or(path.last().cloned());
        self.mention(path, name);
    }

    /// Each absolute path that a mention may stand for. Most lead to no module, and so count for nothing.
    fn meanings(&self, mention: &Mention) -> Vec<Segments> {
        let mut meanings = vec![absolute(&mention.scope, &mention.path)];
        for import in &self.mentions {
            let imported = absolute(&import.scope, &import.path);
            match import.binds.as_deref() {
                Some("*") => meanings.push([&imported[..], &mention.path].concat()),
                Some(name) if name == mention.path[0] && mention.path.len() > 1 => {
                    meanings.push([&imported[..], &mention.path[1..]].concat())
                }
                _ => {}
            }
        }
        meanings
    }
}

impl Visit<'_> for Source {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        self.scope.push(module.ident.to_string());
        visit::visit_item_mod(self, module);
        self.scope.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.mention(path.segments.iter().map(|segment| segment.ident.to_string()).collect(), None);
        }
        visit::visit_path(self, path);
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        self.calls_elapsed |= call.method == "elapsed";
        visit::visit_expr_method_call(self, call);
    }

    /// `pub(in path)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    /// The arguments of macros and attributes, which syn leaves unparsed.
    fn visit_token_stream(&mut self, stream: &TokenStream) {
        let mut path = Segments::new();
        let mut colons = 0;
        for token in stream.clone().into_iter().map(Some).chain([None]) {
            if matches!(&token, Some(TokenTree::Punct(sign)) if sign.as_char() == ':') {
                colons += 1;
                continue;
            }
            if std::mem::take(&mut colons) != 2 || !matches!(token, Some(TokenTree::Ident(_))) {
                if path.len() > 1 {
                    self.mention(path.clone(), None);
                }
                path.clear();
            }
            match token {
                Some(TokenTree::Ident(word)) => path.push(word.to_string()),
                Some(TokenTree::Group(group)) => self.visit_token_stream(&group.stream()),
                // serde's attributes give paths as strings.
                Some(TokenTree::Literal(text)) => {
                    if let Ok(path) = syn::parse_str(text.to_string().trim_matches('"')) {
                        self.visit_path(&path);
                    }
                }
                Some(TokenTree::Punct(_)) | None => {}
            }
        }
    }
}

/// A path names the file of the deepest module in it, so one through a re-export names the `mod.rs`.
pub fn imports(sources: &[Source]) -> Imports {
    let files: BTreeMap<_, _> = sources.iter().map(|source| (&source.module[..], &source.file)).collect();
    let file_of = |path: Segments| (0..=path.len()).rev().find_map(|length| files.get(&path[..length]).copied());
    let named_by = |source: &Source| {
        let paths = source.mentions.iter().flat_map(|mention| source.meanings(mention));
        paths.filter_map(file_of).filter(|file| **file != source.file).cloned().collect()
    };
    sources.iter().map(|source| (source.file.clone(), named_by(source))).collect()
}

fn absolute(scope: &[String], path: &[String]) -> Segments {
    let mut absolute = scope.to_vec();
    for segment in path {
        match segment.as_str() {
            "crate" => absolute.clear(),
            "super" => _ = absolute.pop(),
            "self" => {}
            _ => absolute.push(segment.clone()),
        }
    }
    absolute
}
