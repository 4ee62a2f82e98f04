//! A network's parameters as one flat vector, so that an optimizer step is a single operation.

use std::path::Path;

use burn::{
    backend::Autodiff,
    module::{Module, ModuleMapper, ModuleVisitor, Param},
    tensor::{
        Tensor, TensorData,
        backend::{AutodiffBackend, Backend},
    },
};

use crate::{
    batch::transfer::read_values,
    error::Result,
    model::format::tensors::{TensorSpec, check_tensors},
    nn::Dcrnn,
    weights::tensors::{SerializedTensor, Tensors},
};

/// The vector is padded with zeros to complete rows of this width, to sum it in a fixed order.
const ROW_WIDTH: usize = 1024;

type TrainableNetwork<B> = Dcrnn<Autodiff<B>>;
type Gradients<B> = <Autodiff<B> as AutodiffBackend>::Gradients;

/// Collects each parameter's value, or its gradient, as a vector.
struct ParameterCollector<'a, B: Backend> {
    gradients: Option<&'a Gradients<B>>,
    vectors: Vec<Tensor<B, 1>>,
}

impl<B: Backend> ModuleVisitor<Autodiff<B>> for ParameterCollector<'_, B> {
    fn visit_float<const D: usize>(&mut self, parameter: &Param<Tensor<Autodiff<B>, D>>) {
        let tensor = match self.gradients {
            Some(gradients) => parameter
                .grad(gradients)
                .expect("the loss uses each parameter"),
            None => parameter.val().inner(),
        };
        self.vectors.push(tensor.reshape([-1]));
    }
}

struct ParameterAssigner<B: Backend> {
    vector: Tensor<B, 1>,
    offset: usize,
}

impl<B: Backend> ModuleMapper<Autodiff<B>> for ParameterAssigner<B> {
    fn map_float<const D: usize>(
        &mut self,
        parameter: Param<Tensor<Autodiff<B>, D>>,
    ) -> Param<Tensor<Autodiff<B>, D>> {
        parameter.map(|old| {
            let size = old.shape().num_elements();
            let new = self.vector.clone().narrow(0, self.offset, size);
            self.offset += size;
            Tensor::from_inner(new.reshape(old.dims())).require_grad()
        })
    }
}

fn get_padded_length(parameter_count: usize) -> usize {
    (parameter_count + 1).next_multiple_of(ROW_WIDTH)
}

/// The network's weights, or their gradients, as one vector.
pub(super) fn flatten_parameters<B: Backend>(
    network: &TrainableNetwork<B>,
    gradients: Option<&Gradients<B>>,
) -> Tensor<B, 1> {
    let mut collector = ParameterCollector {
        gradients,
        vectors: vec![],
    };
    network.visit(&mut collector);
    let mut vectors = collector.vectors;
    let count = vectors.iter().map(|vector| vector.dims()[0]).sum();
    vectors.push(Tensor::zeros(
        [get_padded_length(count) - count],
        &vectors[0].device(),
    ));
    Tensor::cat(vectors, 0)
}

/// The network with this vector's weights.
pub(super) fn assign_parameters<B: Backend>(
    network: TrainableNetwork<B>,
    vector: Tensor<B, 1>,
) -> TrainableNetwork<B> {
    network.map(&mut ParameterAssigner { vector, offset: 0 })
}

/// The L2 norm of a vector, `[1]`.
pub(super) fn compute_norm<B: Backend>(vector: Tensor<B, 1>) -> Tensor<B, 1> {
    let rows = vector.square().reshape([-1, ROW_WIDTH as i64]);
    rows.sum_dim(1).sum_dim(0).reshape([1]).sqrt()
}

/// A vector as named tensors; `None` if a value is not finite.
pub(super) fn download_tensors<B: Backend>(
    vector: Tensor<B, 1>,
    specs: &[TensorSpec],
) -> Result<Option<Tensors>> {
    let values = read_values(vector)?;
    let mut rest = &values[..];
    let tensors = specs.iter().map(|spec| {
        let values = rest.split_off(..spec.shape().iter().product::<usize>());
        let values = values.expect("the vector holds every tensor");
        (
            spec.name.clone(),
            SerializedTensor::new(spec.shape(), values),
        )
    });
    Ok(values
        .iter()
        .all(|value| value.is_finite())
        .then(|| tensors.collect()))
}

/// The inverse of [`download_tensors`], for tensors from `file`.
pub(super) fn upload_tensors<B: Backend>(
    tensors: &Tensors,
    specs: &[TensorSpec],
    file: &Path,
    device: &B::Device,
) -> Result<Tensor<B, 1>> {
    check_tensors(tensors, specs, file)?;
    let mut values: Vec<_> = specs
        .iter()
        .flat_map(|spec| tensors[&spec.name].to_values())
        .collect();
    let length = get_padded_length(values.len());
    values.resize(length, 0.0);
    Ok(Tensor::from_data(TensorData::new(values, [length]), device))
}
