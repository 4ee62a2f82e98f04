//! Conversions between on-disk structs and the library's types.

use std::collections::BTreeMap;

use pleated_data::{Track, split::Grouping};
use pleated_kernels::{Cell, Precision};

use crate::{
    batch::Tokenizer,
    model::{
        config::{BatchSize, Criterion, Schedule},
        description::ProfileUse,
    },
    nn::tasks::{Task, Tasks},
};

/// An on-disk value that reads as a `T`.
pub(super) trait Decode<T> {
    fn decode(self) -> T;
}

/// An on-disk value that a `T` is written as.
pub(super) trait Encode<T> {
    fn encode(value: &T) -> Self;
}

macro_rules! stored_as_is {
    ($($type:ty),*) => {$(
        impl Decode<Self> for $type {
            fn decode(self) -> Self {
                self
            }
        }

        impl Encode<Self> for $type {
            fn encode(value: &Self) -> Self {
                value.clone()
            }
        }
    )*};
}

stored_as_is!(bool, usize, u64, f32, f64, String, BTreeMap<Task, f32>);
// These are stored as the names that users write in configs, which never change.
stored_as_is!(
    BatchSize, Cell, Criterion, Grouping, Precision, ProfileUse, Schedule, Tasks, Track
);

impl<T, S: Decode<T>> Decode<Option<T>> for Option<S> {
    fn decode(self) -> Option<T> {
        self.map(S::decode)
    }
}

impl<T, S: Encode<T>> Encode<Option<T>> for Option<S> {
    fn encode(value: &Option<T>) -> Self {
        value.as_ref().map(S::encode)
    }
}

impl<T, S: Decode<T>> Decode<Vec<T>> for Vec<S> {
    fn decode(self) -> Vec<T> {
        self.into_iter().map(S::decode).collect()
    }
}

impl<T, S: Encode<T>> Encode<Vec<T>> for Vec<S> {
    fn encode(values: &Vec<T>) -> Self {
        values.iter().map(S::encode).collect()
    }
}

/// A tokenizer is stored as its n-grams of two residues or more.
impl Decode<Tokenizer> for Vec<String> {
    fn decode(self) -> Tokenizer {
        self.into()
    }
}

impl Encode<Tokenizer> for Vec<String> {
    fn encode(tokenizer: &Tokenizer) -> Self {
        tokenizer.clone().into()
    }
}

/// Declares an on-disk struct as lines of `"JSON key" library_field: StoredType`.
///
/// Every field of the library's type must be named, so adding or renaming one is a compile error
/// here and never a silent format change. A struct of an older version gives the fields that it
/// lacks after `with`, and is only read.
macro_rules! stored_struct {
    ($name:ident => $target:path { $($key:literal $field:ident: $type:ty,)* } with { $($added:ident: $value:expr,)* }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            $(#[serde(rename = $key)] $field: $type,)*
        }

        impl $crate::model::format::stored::Decode<$target> for $name {
            fn decode(self) -> $target {
                type Target = $target;
                Target {
                    $($field: $crate::model::format::stored::Decode::decode(self.$field),)*
                    $($added: $value,)*
                }
            }
        }
    };
    ($name:ident => $target:path { $($key:literal $field:ident: $type:ty,)* }) => {
        stored_struct!($name => $target { $($key $field: $type,)* } with {});

        impl $crate::model::format::stored::Encode<$target> for $name {
            fn encode(value: &$target) -> Self {
                Self { $($field: $crate::model::format::stored::Encode::encode(&value.$field),)* }
            }
        }
    };
}
pub(super) use stored_struct;
