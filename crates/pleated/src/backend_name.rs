//! The names of the backends that can be chosen at run time.

use std::{fmt, str::FromStr};

use pleated_kernels::UnknownInstructionSet;

/// A backend with fused kernels. Each has a name in every build, even without its cargo feature.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BackendName {
    /// The CPU.
    #[default]
    Cpu,
    /// NVIDIA GPUs. Needs the `cuda` feature.
    Cuda,
    /// Vulkan, Metal and DirectX 12. Needs the `wgpu` feature.
    Wgpu,
}

/// A backend that cannot be selected.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BackendError {
    /// The text names no backend.
    #[error("unknown backend `{0}`: choose cpu, cuda or wgpu")]
    UnknownName(String),
    /// The backend's cargo feature is off.
    #[error("this build has no {0} backend: install it with `--features {0}`")]
    NotCompiled(BackendName),
    /// A device index was given for the CPU.
    #[error("device index {0} needs the cuda or wgpu backend")]
    DeviceIndexOnCpu(usize),
    /// See [`UnknownInstructionSet`].
    #[error(transparent)]
    InstructionSet(#[from] UnknownInstructionSet),
}

impl BackendName {
    /// Every backend.
    pub const ALL: &[Self] = &[Self::Cpu, Self::Cuda, Self::Wgpu];

    /// The name in lower case, which is also that of a GPU backend's cargo feature.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
            Self::Wgpu => "wgpu",
        }
    }
}

impl fmt::Display for BackendName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

impl FromStr for BackendName {
    type Err = BackendError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut names = Self::ALL.iter().copied();
        names
            .find(|name| name.as_str().eq_ignore_ascii_case(text))
            .ok_or_else(|| BackendError::UnknownName(text.to_owned()))
    }
}
