//! The grid of a search.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const MAX_TRIALS: usize = 10_000;

/// A config key and the values to try for it.
///
/// Parsed from `network.hidden=64,128`, `network.cell=gru,lstm` or `network.dense=[64],[64,64]`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Axis {
    key: String,
    values: Vec<String>,
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || Error::Config(format!("`{text}` is not like `network.hidden=64,128`"));
        let (key, list) = text.split_once('=').ok_or_else(malformed)?;
        let values: Vec<_> = match format!("[{list}]").parse() {
            Ok(toml::Value::Array(values)) => values.iter().map(ToString::to_string).collect(),
            _ => list
                .split(',')
                .map(|value| value.trim().to_owned())
                .collect(),
        };
        let key = key.trim().to_owned();
        (!values.is_empty())
            .then_some(Self { key, values })
            .ok_or_else(malformed)
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}={}", self.key, self.values.join(","))
    }
}

/// Every combination of the axes' values, each as a list of `key=value` assignments.
pub(super) fn expand_grid(grid: &[Axis]) -> Result<Vec<Vec<String>>> {
    let mut points = vec![vec![]];
    for (index, Axis { key, values }) in grid.iter().enumerate() {
        if grid[..index].iter().any(|axis| axis.key == *key) {
            return Err(Error::Config(format!(
                "the grid has {key} twice; list all its values in one axis"
            )));
        }
        if points.len() * values.len() > MAX_TRIALS {
            return Err(Error::Config(format!(
                "the grid has over {MAX_TRIALS} points"
            )));
        }
        let extend = |point: Vec<String>| {
            let assignments = values.iter().map(move |value| format!("{key}={value}"));
            assignments.map(move |assignment| [&point[..], &[assignment]].concat())
        };
        points = points.into_iter().flat_map(extend).collect();
    }
    Ok(points)
}
