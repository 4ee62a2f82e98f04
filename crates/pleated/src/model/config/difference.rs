//! Comparison of two configs, key by key.

use std::collections::BTreeSet;

use serde_json::Value;

/// A key whose value differs between two configs.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConfigDifference {
    /// The key, such as `network.hidden`.
    pub key: String,
    /// Its value in the first config.
    pub left: String,
    /// Its value in the second.
    pub right: String,
}

/// Compares two serialized configs, which are objects of sections.
pub(super) fn find_difference(left: &Value, right: &Value) -> Option<ConfigDifference> {
    let list_keys = |value: &Value| -> BTreeSet<String> {
        value
            .as_object()
            .into_iter()
            .flat_map(|object| object.keys().cloned())
            .collect()
    };
    list_keys(left).into_iter().find_map(|section| {
        let (left, right) = (&left[&section], &right[&section]);
        let key = list_keys(left)
            .into_iter()
            .find(|key| left[key] != right[key])?;
        Some(ConfigDifference {
            left: left[&key].to_string(),
            right: right[&key].to_string(),
            key: format!("{section}.{key}"),
        })
    })
}
