//! The number format of the matrix multiplications in the fused kernels.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::backend::error::DeviceError;

/// The number format of matrix multiplications. Tensors and stored weights stay `f32`, and
/// accumulators have 32 bits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// The fastest format on this device that costs no accuracy.
    #[default]
    Auto,
    /// Single precision.
    F32,
    /// Both operands rounded to bfloat16.
    Bf16,
    /// Both operands quantized to 16-bit integers, with a scale for each row and column: more exact
    /// than bfloat16, and as fast on a CPU that has no bfloat16 instruction.
    Int16,
    /// Both operands quantized to 8-bit integers, with a scale for each weight column and each
    /// residue. On the CPU only. Weight gradients take the fastest wider format.
    Int8,
}

/// Whether an operation will be differentiated.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ExecutionMode {
    /// Forward passes only.
    Prediction,
    /// Forward and backward passes.
    Training,
}

/// A precision that is unknown, unsupported, or computed incorrectly by a device.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum PrecisionError {
    /// The text names no precision.
    #[error("unknown precision `{0}`: choose auto, f32, bf16, int16 or int8")]
    Unknown(String),
    /// The backend has no kernels for this precision and mode.
    #[error("precision {0} is not available for {1} on this backend: choose auto or f32")]
    Unavailable(Precision, ExecutionMode),
    /// In a GPU's self-test, an operation's result differed from the CPU's.
    #[error(
        "the device failed its {precision} self-test: {operation} differs from the CPU's result by a \
         relative error of {relative_error:.1e}"
    )]
    SelfTestMismatch {
        /// The precision tested.
        precision: Precision,
        /// The first operation that failed.
        operation: &'static str,
        /// `‖actual − expected‖ / ‖expected‖`.
        relative_error: f64,
    },
    /// In a GPU's self-test, an operation did not run.
    #[error("the device failed its {precision} self-test: {operation} did not run: {cause}")]
    SelfTestAborted {
        /// The precision tested.
        precision: Precision,
        /// The first operation that failed.
        operation: &'static str,
        /// The error of the device, its driver or its compiler.
        cause: DeviceError,
    },
}

impl Precision {
    /// Every precision.
    pub const ALL: [Self; 5] = [Self::Auto, Self::F32, Self::Bf16, Self::Int16, Self::Int8];
}

impl fmt::Display for Precision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Auto => "auto",
            Self::F32 => "f32",
            Self::Bf16 => "bf16",
            Self::Int16 => "int16",
            Self::Int8 => "int8",
        })
    }
}

impl FromStr for Precision {
    type Err = PrecisionError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::ALL
            .into_iter()
            .find(|precision| precision.to_string().eq_ignore_ascii_case(text))
            .ok_or_else(|| PrecisionError::Unknown(text.to_owned()))
    }
}

impl fmt::Display for ExecutionMode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Prediction => "prediction",
            Self::Training => "training",
        })
    }
}
