//! Chooses a precision among those that an engine supports and its device computes correctly.

#[cfg(feature = "gpu")]
use super::self_test;
use crate::{
    engine::Engine,
    ops::precision::{ExecutionMode, Precision, PrecisionError},
};

pub fn resolve_precision<E: Engine>(
    requested: Precision,
    mode: ExecutionMode,
    device: &E::Device,
) -> Result<Precision, PrecisionError> {
    let supported = E::supported_precisions(mode, device);
    let precision = match requested {
        Precision::Auto => supported[0],
        _ if supported.contains(&requested) => requested,
        _ => return Err(PrecisionError::Unavailable(requested, mode)),
    };
    #[cfg(feature = "gpu")]
    if let Err(failure) = self_test::verify::<E>(precision, mode, device) {
        if requested != Precision::Auto || precision == Precision::F32 {
            return Err(failure);
        }
        self_test::verify::<E>(Precision::F32, mode, device)?;
        static WARNING: std::sync::Once = std::sync::Once::new();
        WARNING.call_once(|| eprintln!("warning: {failure}; using f32 instead"));
        return Ok(Precision::F32);
    }
    Ok(precision)
}
