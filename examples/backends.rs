//! Runs the same code on several backends. Pleated has no kernels for Burn's Flex backend, so
//! there it takes the reference path, as it does on any backend of your own.
//!
//! `cargo run --release --example backends [--features cuda,wgpu]`

use burn::tensor::backend::Backend;
use pleated::{Predictor, Protein, backend, is_fused};

fn print_prediction<B: Backend>(device: &B::Device) -> pleated::Result<()> {
    let protein = Protein::new("ubiquitin", "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIF")?;
    let prediction = Predictor::<B>::pretrained(device)?.predict(&protein)?;
    let path = if is_fused::<B>() {
        "fused"
    } else {
        "reference"
    };
    println!("{}  {} ({path})", prediction.q3(), B::name(device));
    Ok(())
}

fn main() -> anyhow::Result<()> {
    print_prediction::<backend::Cpu>(&Default::default())?;
    print_prediction::<burn_flex::Flex>(&Default::default())?;
    #[cfg(feature = "cuda")]
    print_prediction::<backend::Cuda>(&backend::cuda_device(0)?)?;
    #[cfg(feature = "wgpu")]
    print_prediction::<backend::Wgpu>(&backend::wgpu_device(None)?)?;
    Ok(())
}
