//! `pleated check`.

use std::any::TypeId;

use anyhow::{Result, ensure};
use clap::Args;
use pleated::{
    InstructionSet, Options,
    backend::Cpu,
    burn::tensor::backend::Backend,
    diagnostics::{CheckResult, check_network, check_operations},
};

use crate::{
    compute::{Compute, Job},
    console,
};

/// Check a backend's results against the CPU's, and time the paper's network on it
#[derive(Args)]
#[command(after_help = "Example:\n  pleated check --backend cuda")]
pub struct Check {
    /// Synthetic proteins to train on and predict [default: 256 on the CPU, 8192 on a GPU]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    proteins: Option<u32>,
    #[command(flatten)]
    compute: Compute,
}

impl Job for Check {
    fn compute(&self) -> &Compute {
        &self.compute
    }

    fn run<B: Backend>(self, device: &B::Device, _: Options) -> Result<()> {
        let (mut failure_count, mut print_status) = (0, Ok(()));
        let mut report = |backend: &str, result: CheckResult| {
            failure_count += usize::from(!result.passed());
            if print_status.is_ok() {
                print_status = console::print_result(format_args!("{backend:<14}{result}"));
            }
        };
        console::print_result(format_args!(
            "CPU instructions: {}",
            InstructionSet::in_use()?
        ))?;
        let (name, is_cpu) = (B::name(device), TypeId::of::<B>() == TypeId::of::<Cpu>());
        if !is_cpu {
            // The CPU's kernels are the network's reference, so they are checked first.
            let cpu = Default::default();
            check_operations::<Cpu>(&cpu, |result| report(&Cpu::name(&cpu), result));
        }
        check_operations::<B>(device, |result| report(&name, result));
        let protein_count = self.proteins.unwrap_or(if is_cpu { 256 } else { 8192 });
        check_network::<B>(device, protein_count as usize, |result| {
            report(&name, result)
        })?;
        ensure!(failure_count == 0, "{failure_count} checks failed");
        print_status
    }
}
