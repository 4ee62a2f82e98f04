//! The predictor: batching, streaming and cancellation around a model on a backend.

use std::{fmt, marker::PhantomData, path::Path, sync::Arc};

use burn::tensor::backend::Backend;
use pleated_data::{Evaluation, Prediction, Protein, Reduction};
use pleated_kernels::{ExecutionMode, Precision, resolve_precision};

use super::{
    device::{BackendJob, DynDevice},
    embedding::{Embedding, FeatureSource},
    ensemble::{BatchRunner, Ensemble},
    options::Options,
    stream::{read_chunks, run_pipeline},
};
use crate::{
    batch::{BatchLimits, transfer::run_guarded},
    cancellation::CancellationToken,
    error::{Error, Result},
    model::{DEFAULT_MODEL, Model},
};

/// A model on backend `B`, with prepacked weights. Share one between threads; clones share the
/// weights and the scratch memory.
///
/// Work runs on rayon's current pool. On the CPU, a protein's result depends neither on the others
/// predicted with it nor on the number of threads.
pub struct Predictor<B> {
    runner: Arc<dyn BatchRunner>,
    precision: Precision,
    limits: BatchLimits,
    cancellation: CancellationToken,
    backend: PhantomData<fn() -> B>,
}

/// A [`Predictor`] whose backend is chosen at run time.
///
/// ```
/// use pleated::{DynDevice, DynPredictor, Model, Options, Protein};
///
/// let device = DynDevice::open("cpu".parse()?, None)?;
/// let predictor = DynPredictor::on_device(&Model::open("dcrnn")?, &device, &Options::default())?;
/// assert_eq!(predictor.predict(&Protein::new("peptide", "MKVLAAG")?)?.q3().len(), 7);
/// # Ok::<(), pleated::Error>(())
/// ```
pub type DynPredictor = Predictor<DynDevice>;

impl<B: Backend> Predictor<B> {
    /// The default model, `dcrnn`, which is compiled in.
    pub fn pretrained(device: &B::Device) -> Result<Self> {
        Self::new(
            &Model::pretrained(DEFAULT_MODEL)?,
            device,
            &Options::default(),
        )
    }

    /// The model in the directory or file at `path`.
    pub fn load(path: impl AsRef<Path>, device: &B::Device) -> Result<Self> {
        Self::new(&Model::load(path)?, device, &Options::default())
    }

    /// Any model, with options. Fetches the model's encoder if it has one.
    pub fn new(model: &Model, device: &B::Device, options: &Options) -> Result<Self> {
        run_guarded(device, || {
            let precision =
                resolve_precision::<B>(options.precision, ExecutionMode::Prediction, device)?;
            let limits = BatchLimits::for_backend::<B>(
                model.description().encoder.is_some(),
                options.batch_residues,
            );
            Ok(Self {
                runner: Arc::new(Ensemble::<B>::new(
                    model, device, options, precision, limits,
                )?),
                precision,
                limits,
                cancellation: options.cancellation.clone(),
                backend: PhantomData,
            })
        })
    }
}

impl DynPredictor {
    /// [`Predictor::new`] on the backend of `device`.
    // Inlined, so that only a program that calls it compiles the networks for every backend.
    #[inline]
    pub fn on_device(model: &Model, device: &DynDevice, options: &Options) -> Result<Self> {
        struct BuildPredictor<'a>(&'a Model, &'a Options);
        impl BackendJob for BuildPredictor<'_> {
            type Output = Result<DynPredictor>;
            fn run<B: Backend>(self, device: &B::Device) -> Self::Output {
                Ok(Predictor::<B>::new(self.0, device, self.1)?.to_dyn())
            }
        }
        device.run(BuildPredictor(model, options))?
    }
}

impl<B> Predictor<B> {
    /// This predictor, with its backend erased from the type.
    pub fn to_dyn(&self) -> DynPredictor {
        self.clone_as()
    }

    /// A clone that obeys `cancellation` instead of [`Options::cancellation`], so that one job can
    /// be cancelled while others continue.
    pub fn with_cancellation(&self, cancellation: CancellationToken) -> Self {
        Self {
            cancellation,
            ..self.clone()
        }
    }

    fn clone_as<Other>(&self) -> Predictor<Other> {
        Predictor {
            runner: self.runner.clone(),
            precision: self.precision,
            limits: self.limits,
            cancellation: self.cancellation.clone(),
            backend: PhantomData,
        }
    }

    /// The precision in use; never [`Precision::Auto`].
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// The number of residues in a call of [`Predictor::predict_all`] that makes full use of batching.
    pub fn read_ahead_residues(&self) -> usize {
        self.limits.read_ahead_residues()
    }

    /// Predicts one protein, uncropped, with its profile if it has one that the model can use.
    pub fn predict(&self, protein: &Protein) -> Result<Prediction> {
        let logits = self.runner.compute_logits(&[protein], &self.cancellation)?;
        Ok(self.runner.build_predictions(&[protein], logits)?.remove(0))
    }

    /// Predicts many proteins, in order: much faster than one at a time.
    pub fn predict_all(&self, proteins: &[Protein]) -> Result<Vec<Prediction>> {
        map_batches(
            self.limits,
            proteins,
            &|batch| self.runner.compute_logits(batch, &self.cancellation),
            &|batch, logits| self.runner.build_predictions(batch, logits),
        )
    }

    /// Predicts proteins lazily and in order, reading a bounded number ahead to batch them.
    ///
    /// There is one result for each protein, unless [`Error::Cancelled`] ends the iteration.
    pub fn predict_iter(
        &self,
        proteins: impl IntoIterator<Item = Protein>,
    ) -> impl Iterator<Item = Result<Prediction>> {
        let predict_chunk = |chunk: Result<Vec<Protein>>| match chunk {
            Err(error) => vec![Err(error)],
            Ok(chunk) => match self.predict_all(&chunk) {
                Ok(predictions) => predictions.into_iter().map(Ok).collect(),
                // Finds the proteins that caused the error.
                Err(_) => chunk.iter().map(|protein| self.predict(protein)).collect(),
            },
        };
        let chunks = read_chunks(
            proteins,
            self.limits.read_ahead_residues(),
            &self.cancellation,
        );
        chunks
            .flat_map(predict_chunk)
            .scan(false, |was_cancelled, result| {
                let result = self.cancellation.check().and(result);
                let is_cancelled = matches!(result, Err(Error::Cancelled));
                (!std::mem::replace(was_cancelled, is_cancelled)).then_some(result)
            })
    }

    /// Like [`Predictor::predict_iter`], but `proteins` and `consume` each run on a thread of their
    /// own, so that reading and writing overlap with computing. Stops at the first error.
    pub fn predict_stream<E: From<Error> + Send>(
        &self,
        proteins: impl IntoIterator<Item = Protein> + Send,
        consume: impl FnMut(Prediction) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let predict = |chunk: &[Protein]| self.predict_all(chunk);
        let residue_count = self.limits.read_ahead_residues();
        run_pipeline(
            proteins,
            residue_count,
            &self.cancellation,
            predict,
            consume,
        )
    }

    /// Scores the model on labelled proteins. Residues without a label do not count.
    pub fn evaluate(&self, proteins: &[Protein], reduction: Reduction) -> Result<Evaluation> {
        let mut evaluation = Evaluation::new(reduction);
        let predictions = self.predict_iter(proteins.iter().cloned());
        for (protein, prediction) in proteins.iter().zip(predictions) {
            evaluation.add(protein, &prediction?)?;
        }
        Ok(evaluation)
    }

    /// The features of one protein, `[length, features]`, at this predictor's precision. Choose
    /// [`Precision::F32`] to compare similar proteins, such as mutants.
    ///
    /// ```
    /// use pleated::{FeatureSource, Predictor, Protein, backend::Cpu};
    ///
    /// let predictor = Predictor::<Cpu>::pretrained(&Default::default())?;
    /// let embedding = predictor.embed(&Protein::new("peptide", "MKVLAAG")?, FeatureSource::Auto)?;
    /// let feature_count = embedding.to_mean().values().len();
    /// assert_eq!(embedding.shape(), [7, feature_count]);
    /// # Ok::<(), pleated::Error>(())
    /// ```
    pub fn embed(&self, protein: &Protein, source: FeatureSource) -> Result<Embedding> {
        let embeddings = (self.runner).embed_batch(&[protein], source, &self.cancellation);
        Ok(embeddings?.remove(0))
    }

    /// The features of many proteins, in order: much faster than one at a time.
    pub fn embed_all(&self, proteins: &[Protein], source: FeatureSource) -> Result<Vec<Embedding>> {
        map_batches(
            self.limits,
            proteins,
            &|batch| self.runner.embed_batch(batch, source, &self.cancellation),
            &|_, embeddings| Ok(embeddings),
        )
    }

    /// Like [`Predictor::predict_stream`], for features.
    pub fn embed_stream<E: From<Error> + Send>(
        &self,
        proteins: impl IntoIterator<Item = Protein> + Send,
        source: FeatureSource,
        consume: impl FnMut(Embedding) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let embed = |chunk: &[Protein]| self.embed_all(chunk, source);
        // Features are about 50 times the size of predictions, so fewer are held at once.
        let residue_count = self.limits.concurrent_residues().saturating_mul(2);
        run_pipeline(proteins, residue_count, &self.cancellation, embed, consume)
    }
}

type RunBatch<'a, M> = dyn Fn(&[&Protein]) -> Result<M> + Sync + 'a;
type FinishBatch<'a, M, T> = dyn Fn(&[&Protein], M) -> Result<Vec<T>> + Sync + 'a;

/// Not a method, so that it is compiled once for all backends.
fn map_batches<M: Send, T: Send>(
    limits: BatchLimits,
    proteins: &[Protein],
    run_batch: &RunBatch<M>,
    finish_batch: &FinishBatch<M, T>,
) -> Result<Vec<T>> {
    let proteins: Vec<_> = proteins.iter().collect();
    limits.map_batches(&proteins, |protein| protein.len(), run_batch, finish_batch)
}

impl<B> Clone for Predictor<B> {
    fn clone(&self) -> Self {
        self.clone_as()
    }
}

impl<B> fmt::Debug for Predictor<B> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Predictor")
            .field("precision", &self.precision)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}
