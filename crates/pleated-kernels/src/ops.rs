//! The operations' arguments, their validation, and their reference definitions.

pub mod adam;
pub mod dropout;
pub mod layer;
pub mod packing;
pub mod precision;
pub mod reference;
pub mod transformer;
pub mod validation;
