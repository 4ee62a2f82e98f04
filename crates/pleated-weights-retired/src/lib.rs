//! Earlier versions of Pleated's pretrained models.

/// Each model's name, and the bytes of the `model.safetensors` that the name once referred to.
pub static MODELS: &[(&str, &[u8])] = &[
    ("dcrnn", include_bytes!("../0.1.0/dcrnn.safetensors")),
    ("esm-35m", include_bytes!("../0.1.0/esm-35m.safetensors")),
    ("esm-650m", include_bytes!("../0.1.0/esm-650m.safetensors")),
];
