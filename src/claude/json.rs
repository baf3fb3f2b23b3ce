//! JSON that is parsed only as deep as it is edited. The rest stays borrowed text, so that large
//! files are cheap, and order, number formats and unknown keys survive.

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

pub type Object<'a> = IndexMap<String, Json<'a>>;

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Json<'a> {
    Raw(&'a RawValue),
    Object(Object<'a>),
    Text(String),
    Texts(Vec<String>),
}

impl<'de: 'a, 'a> Deserialize<'de> for Json<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(deserializer).map(Self::Raw)
    }
}

impl<'a> Json<'a> {
    /// Parses one more level, if this is an object.
    pub fn open(&mut self) -> Option<&mut Object<'a>> {
        if let Self::Raw(raw) = *self {
            *self = Self::Object(serde_json::from_str(raw.get()).ok()?);
        }
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    pub fn text(&self) -> std::borrow::Cow<'a, str> {
        match self {
            Self::Raw(raw) => raw.get().into(),
            built => serde_json::to_string(built).unwrap_or_default().into(),
        }
    }
}

/// The object under `key`, which is added if it is missing.
pub fn child<'o, 'a>(object: &'o mut Object<'a>, key: &str) -> Option<&'o mut Object<'a>> {
    object.entry(key.into()).or_insert_with(|| Json::Object(Object::new())).open()
}

/// Sets or removes a key, leaving the others in their order.
pub fn put<'a>(object: &mut Object<'a>, key: &str, value: Option<&Json<'a>>) {
    match value {
        Some(value) => object.insert(key.into(), value.clone()),
        None => object.shift_remove(key),
    };
}

/// A line as `T`, unless it is torn, not UTF-8, or something else.
pub fn parse<'a, T: Deserialize<'a>>(line: &'a [u8]) -> Option<T> {
    let text = str::from_utf8(line).ok().filter(|text| text.trim_start().starts_with('{'))?;
    serde_json::from_str(text).ok()
}

pub fn string(field: &RawValue) -> Option<String> {
    serde_json::from_str(field.get()).ok()
}
