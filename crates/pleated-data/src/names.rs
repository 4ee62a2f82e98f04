//! Names for the enums that users choose in flags and configs.

/// A name that is not among an enum's choices.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("unknown {kind} {name:?}; choose from {}", choices.join(", "))]
pub struct UnknownName {
    pub(crate) kind: &'static str,
    pub(crate) name: String,
    pub(crate) choices: &'static [&'static str],
}

/// Gives an enum `name`, `Display` and `FromStr` from one list.
macro_rules! named {
    ($type:ident, $kind:literal, $($variant:ident => $name:literal),+) => {
        impl $type {
            /// The name used in flags and configs.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),+
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::UnknownName;

            fn from_str(name: &str) -> Result<Self, Self::Err> {
                match name.to_ascii_lowercase().as_str() {
                    $($name => Ok(Self::$variant),)+
                    _ => Err($crate::UnknownName {
                        kind: $kind,
                        name: name.to_owned(),
                        choices: &[$($name),+],
                    }),
                }
            }
        }
    };
}
pub(crate) use named;
