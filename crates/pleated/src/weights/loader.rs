//! The source of a module's parameters while it is built: an initializer, or stored tensors.

use std::{fmt::Display, path::Path};

use burn::{
    module::Param,
    tensor::{Tensor, TensorData, backend::Backend},
};
use pleated_kernels::{Layer, Precision, Weights};
use rand_chacha::ChaCha8Rng;

use super::{
    file::TensorFile,
    initializer,
    tensors::{Tensors, find_tensor},
};
use crate::{error::Result, seed};

/// The limit of the uniform distribution of an embedding table's initial values, as in Keras.
const EMBEDDING_LIMIT: f32 = 0.05;

#[derive(Clone, Copy)]
enum ParameterSource<'a> {
    Initializer,
    /// Tensors in memory, and the file that errors name.
    Tensors(&'a Tensors, &'a Path),
    File(&'a TensorFile),
}

/// Provides parameters by path, such as `head.shared.0.matrix`.
///
/// A path is a tensor's name in a file, and is hashed into the seed of its initial values.
#[derive(Clone)]
pub(crate) struct ParameterLoader<'a, B: Backend> {
    seed: u64,
    source: ParameterSource<'a>,
    /// See [`ParameterLoader::for_inference`].
    pub inference_precision: Option<Precision>,
    prefix: String,
    device: &'a B::Device,
}

impl<'a, B: Backend> ParameterLoader<'a, B> {
    /// A loader of initial values.
    pub fn from_seed(seed: u64, device: &'a B::Device) -> Self {
        Self {
            seed,
            source: ParameterSource::Initializer,
            inference_precision: None,
            prefix: String::new(),
            device,
        }
    }

    /// Builds a module with a seed from the backend's generator.
    pub fn build_random<M>(device: &'a B::Device, build: impl FnOnce(&Self) -> Result<M>) -> M {
        let loader = Self::from_seed(seed::draw_from_backend::<B>(device), device);
        build(&loader).expect("initializers do not fail")
    }

    /// Takes values from `tensors`, which were read from `file`. The seed still determines the
    /// dropout masks.
    pub fn with_tensors(self, tensors: &'a Tensors, file: &'a Path) -> Self {
        let source = ParameterSource::Tensors(tensors, file);
        Self { source, ..self }
    }

    /// Reads values from `file`, one tensor at a time.
    pub fn with_file(self, file: &'a TensorFile) -> Self {
        let source = ParameterSource::File(file);
        Self { source, ..self }
    }

    /// Builds modules with no dropout, whose layers are prepacked at `precision` and keep no `f32`
    /// copy. Burn's visitors and records do not see such layers, so these modules must stay inside
    /// this crate.
    pub fn for_inference(self, precision: Precision) -> Self {
        Self {
            inference_precision: Some(precision),
            ..self
        }
    }

    /// The loader of the submodule with this field name or index.
    pub fn with_prefix(&self, name: impl Display) -> Self {
        let prefix = format!("{}{name}.", self.prefix);
        Self { prefix, ..*self }
    }

    fn load_values(
        &self,
        name: &str,
        shape: &[usize],
        initialize: impl FnOnce(&mut ChaCha8Rng) -> Vec<f32>,
    ) -> Result<Vec<f32>> {
        let path = format!("{}{name}", self.prefix);
        Ok(match self.source {
            ParameterSource::Initializer => initialize(&mut seed::generator(self.seed, path)),
            ParameterSource::Tensors(tensors, file) => {
                find_tensor(tensors, &path, shape, file)?.to_values()
            }
            ParameterSource::File(file) => file.read_tensor(&path, Some(shape))?.to_values(),
        })
    }

    fn upload<const D: usize>(&self, values: Vec<f32>, shape: [usize; D]) -> Tensor<B, D> {
        Tensor::from_data(TensorData::new(values, shape), self.device)
    }

    /// An embedding table, `[vocabulary, features]`.
    pub fn load_table(&self, name: &str, shape: [usize; 2]) -> Result<Param<Tensor<B, 2>>> {
        let values = self.load_values(name, &shape, |rng| {
            initializer::sample_uniform(shape[0] * shape[1], EMBEDDING_LIMIT, rng)
        })?;
        Ok(Param::from_tensor(self.upload(values, shape)))
    }

    /// A vector whose elements all start at `initial_value`.
    pub fn load_vector(
        &self,
        name: &str,
        length: usize,
        initial_value: f32,
    ) -> Result<Tensor<B, 1>> {
        let values = self.load_values(name, &[length], |_| vec![initial_value; length])?;
        Ok(self.upload(values, [length]))
    }

    /// The weights of a layer, stored as `matrix` and `bias` in the layout that [`Layer`] gives.
    pub fn load_weights(
        &self,
        layer: Layer,
        d_input: usize,
        d_output: usize,
    ) -> Result<Weights<B>> {
        let shape = match layer {
            Layer::Dense(_) => [d_input, d_output],
            Layer::Convolution { width, .. } => [width * d_input, d_output],
            Layer::Recurrence(layer) => [d_input + layer.hidden, layer.cell.gates() * d_output],
        };
        let matrix = self.load_values("matrix", &shape, |rng| {
            initializer::initialize_matrix(layer, shape, rng)
        })?;
        let bias = self.load_values("bias", &shape[1..], |_| {
            initializer::initialize_bias(layer, shape[1])
        })?;
        Ok(Weights {
            matrix: self.upload(matrix, shape),
            bias: self.upload(bias, [shape[1]]),
        })
    }

    /// The weights of one dense layer whose outputs are those of the PyTorch `Linear` modules in
    /// `names`, concatenated. Each is stored as `weight`, `[d_output, d_input]`, and `bias`.
    pub fn load_pytorch_linears(
        &self,
        names: &[&str],
        d_input: usize,
        d_output: usize,
    ) -> Result<Weights<B>> {
        let (mut matrices, mut biases) = (vec![], vec![]);
        for name in names {
            let loader = self.with_prefix(name);
            matrices.push(loader.load_values("weight", &[d_output, d_input], |rng| {
                initializer::sample_glorot(d_output * d_input, d_input, d_output, rng)
            })?);
            biases.extend(loader.load_values("bias", &[d_output], |_| vec![0.0; d_output])?);
        }
        let matrix = matrices.into_iter().reduce(|mut matrix, next| {
            matrix.extend(next);
            matrix
        });
        let column_count = biases.len();
        let matrix = self.upload(matrix.unwrap_or_default(), [column_count, d_input]);
        Ok(Weights {
            matrix: matrix.transpose(),
            bias: self.upload(biases, [column_count]),
        })
    }

    /// The seed of the dropout masks of the module at this path.
    pub fn derive_dropout_seed(&self) -> u64 {
        seed::derive(self.seed, format_args!("{}{}", self.prefix, seed::DROPOUT))
    }
}
