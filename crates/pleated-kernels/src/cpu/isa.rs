//! Instantiates the kernels for each instruction set, and selects one at run time.

/// Implements operators on a wrapped register with the intrinsics named.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! operators {
    ($vector:ty, $($operator:ident $method:ident $intrinsic:ident),*) => {$(
        impl std::ops::$operator for $vector {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: the vector type is used only on a processor with its instructions.
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        }
    )*};
}

/// Defines inlined methods whose bodies are intrinsics that access only registers.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! intrinsics {
    ($(fn $name:ident($($parameter:tt)*) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name($($parameter)*) -> $result {
            // SAFETY: the vector type is used only on a processor with its instructions.
            unsafe { $body }
        }
    )*};
}

/// Defines `enter` for these target features.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! enter_with {
    ($features:literal) => {
        #[inline(always)]
        fn enter<R>(body: impl FnOnce() -> R) -> R {
            #[target_feature(enable = $features)]
            fn enabled<R>(body: impl FnOnce() -> R) -> R {
                body()
            }
            // SAFETY: the module's `create_table` uses this type only after detecting the features.
            unsafe { enabled(body) }
        }
    };
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod table;

use std::{env, fmt, sync::LazyLock};

use self::table::KernelTable;

/// An instruction set of the CPU kernels. Wider ones compare as greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum InstructionSet {
    /// Plain Rust, for any processor.
    Portable,
    /// 64-bit Arm, with the dot product extension where there is one.
    Neon,
    /// x86-64 with AVX2 and FMA, and the AVX-VNNI extension where there is one.
    Avx2,
    /// x86-64 with AVX-512, and its VNNI and BF16 extensions where there are any.
    Avx512,
}

/// A value of `PLEATED_ISA` that names no [`InstructionSet`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("unknown instruction set `{0}` in PLEATED_ISA: choose portable, neon, avx2 or avx512")]
pub struct UnknownInstructionSet(String);

impl InstructionSet {
    const ALL: [Self; 4] = [Self::Portable, Self::Neon, Self::Avx2, Self::Avx512];

    /// Those that this processor can run, narrowest first.
    pub fn available() -> Vec<Self> {
        detect_tables().map(|(set, _)| set).collect()
    }

    /// The one that the kernels use: the widest available, or no wider than the one that the
    /// environment variable `PLEATED_ISA` named when it was first needed.
    ///
    /// # Errors
    /// If the variable names none. The kernels then run as if it were unset.
    pub fn in_use() -> Result<Self, UnknownInstructionSet> {
        MAX_INSTRUCTION_SET.clone().map(|_| SELECTED.0)
    }
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Portable => "portable",
            Self::Neon => "neon",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        })
    }
}

static MAX_INSTRUCTION_SET: LazyLock<Result<InstructionSet, UnknownInstructionSet>> =
    LazyLock::new(|| {
        let Some(name) = env::var_os("PLEATED_ISA").filter(|name| !name.is_empty()) else {
            return Ok(InstructionSet::Avx512);
        };
        let mut sets = InstructionSet::ALL.into_iter();
        sets.find(|set| name.eq_ignore_ascii_case(set.to_string()))
            .ok_or_else(|| UnknownInstructionSet(name.display().to_string()))
    });

/// The selected instruction set and its kernels.
static SELECTED: LazyLock<(InstructionSet, KernelTable)> = LazyLock::new(|| {
    let is_allowed = |set| MAX_INSTRUCTION_SET.as_ref().map_or(true, |&max| set <= max);
    let widest = detect_tables().filter(|&(set, _)| is_allowed(set)).last();
    widest.expect("the portable instruction set is always allowed")
});

pub fn get_kernel_table() -> &'static KernelTable {
    &SELECTED.1
}

/// The instruction sets that this processor has, narrowest first.
fn detect_tables() -> impl Iterator<Item = (InstructionSet, KernelTable)> {
    let tables = [
        (InstructionSet::Portable, Some(portable::create_table())),
        #[cfg(target_arch = "aarch64")]
        (InstructionSet::Neon, neon::create_table()),
        #[cfg(target_arch = "x86_64")]
        (InstructionSet::Avx2, avx2::create_table()),
        #[cfg(target_arch = "x86_64")]
        (InstructionSet::Avx512, avx512::create_table()),
    ];
    tables
        .into_iter()
        .filter_map(|(set, table)| Some((set, table?)))
}
