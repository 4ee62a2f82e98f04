use std::{
    cell::Cell,
    num::NonZeroUsize,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use approx::assert_abs_diff_eq;
use burn_flex::Flex;
use pleated::{
    BackendError, BackendName, Batch, CancellationToken, DynDevice, DynPredictor, Error,
    FeatureSource, Model, Options, Precision, Predictor, Protein, backend::Cpu,
    burn::tensor::activation::softmax, diagnostics::synthetic_proteins, is_fused,
};

use crate::support::{
    build_predictor, build_trainer, make_tiny_config, make_ubiquitin, predict_in_f32,
    run_on_threads, train_model,
};

fn make_ragged_proteins() -> Vec<Protein> {
    let mut proteins = synthetic_proteins(24, 7);
    proteins.insert(3, Protein::new("one residue", "W").unwrap());
    proteins.insert(9, make_ubiquitin().with_substitution_profile());
    proteins
}

#[test]
fn prediction_is_independent_of_batch_and_thread_count() {
    let (model, proteins) = (Model::open("dcrnn").unwrap(), make_ragged_proteins());
    for precision in Precision::ALL {
        let predictor = build_predictor::<Cpu>(&model, precision);
        let unbatched = run_on_threads(1, || {
            proteins
                .iter()
                .map(|protein| predictor.predict(protein).unwrap())
                .collect::<Vec<_>>()
        });
        assert!(
            run_on_threads(5, || predictor.predict_all(&proteins).unwrap()) == unbatched,
            "{precision}"
        );
    }
}

#[test]
fn eight_threads_share_one_predictor() {
    let (predictor, proteins) = (
        Predictor::<Cpu>::pretrained(&Default::default()).unwrap(),
        make_ragged_proteins(),
    );
    let expected = predictor.predict_all(&proteins).unwrap();
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                for (protein, expected) in proteins.iter().zip(&expected).step_by(3) {
                    assert!(predictor.predict(protein).unwrap() == *expected);
                }
            });
        }
    });
}

#[test]
fn protein_of_max_length_is_not_truncated() {
    let protein = Protein::new("longest", &"ACDEFGHIKLMNPQRSTVWY".repeat(5_000)).unwrap();
    let states = predict_in_f32(&train_model(&build_trainer(make_tiny_config())), &protein).q8();
    assert_eq!(states.len(), 100_000);
    assert_eq!(states[200..220], states[99_800..99_820]);
}

#[test]
fn streams_preserve_order_with_bounded_read_ahead() {
    let predictor = build_predictor::<Cpu>(
        &train_model(&build_trainer(make_tiny_config())),
        Precision::Auto,
    );
    let proteins = synthetic_proteins(1_000, 8);
    run_on_threads(1, || {
        let mut streamed = vec![];
        let collect = |prediction| {
            streamed.push(prediction);
            Ok::<_, Error>(())
        };
        predictor.predict_stream(proteins.clone(), collect).unwrap();
        assert!(streamed == predictor.predict_all(&proteins).unwrap());

        let (infinite, read_count) = (|| proteins.iter().cloned().cycle(), Cell::new(0));
        let mut lazy =
            predictor.predict_iter(infinite().inspect(|_| read_count.set(read_count.get() + 1)));
        assert!(lazy.next().unwrap().unwrap() == streamed[0] && read_count.get() < 1_000);
        let result =
            predictor.predict_stream(infinite(), |_| Err(Error::Data("consumer error".into())));
        assert!(matches!(result, Err(Error::Data(_))));
    });
}

#[test]
fn reference_path_matches_fused_path() {
    assert!(is_fused::<Cpu>() && !is_fused::<Flex>());
    let (model, protein) = (Model::open("dcrnn").unwrap(), make_ubiquitin());
    let reference = build_predictor::<Flex>(&model, Precision::Auto)
        .predict(&protein)
        .unwrap();
    let fused = predict_in_f32(&model, &protein);
    assert_abs_diff_eq!(
        reference.probabilities().as_flattened(),
        fused.probabilities().as_flattened(),
        epsilon = 1e-4
    );
}

#[test]
fn predictor_matches_burn_module_with_temperature() {
    let (model, protein, device) = (
        Model::open("dcrnn").unwrap(),
        make_ubiquitin(),
        Default::default(),
    );
    let logits = model
        .network::<Cpu>(&device)
        .unwrap()
        .forward(&Batch::new([&protein], &device));
    let temperature = model.description().calibration.without_profile[&pleated::Task::States];
    let expected = softmax(logits.states() / temperature, 1).into_data();
    assert_abs_diff_eq!(
        predict_in_f32(&model, &protein)
            .probabilities()
            .as_flattened(),
        expected.as_slice().unwrap(),
        epsilon = 1e-5
    );
}

#[test]
fn batch_size_changes_no_result_and_bounds_the_embedding_read_ahead() {
    let (model, proteins) = (
        train_model(&build_trainer(make_tiny_config())),
        make_ragged_proteins(),
    );
    let expected = build_predictor::<Cpu>(&model, Precision::Auto).predict_all(&proteins);
    let expected = expected.unwrap();
    let build_with_batch_size = |batch_residues| {
        let options = Options {
            batch_residues: NonZeroUsize::new(batch_residues),
            ..Options::default()
        };
        Predictor::<Cpu>::new(&model, &Default::default(), &options).unwrap()
    };
    for batch_residues in [1, 500, usize::MAX] {
        let predictor = build_with_batch_size(batch_residues);
        let predictions = predictor.predict_iter(proteins.clone()).map(Result::unwrap);
        assert!(predictions.eq(expected.iter().cloned()), "{batch_residues}");
    }

    let read_count = AtomicUsize::new(0);
    let infinite = std::iter::repeat_with(|| {
        read_count.fetch_add(1, Ordering::Relaxed);
        make_ubiquitin()
    });
    let stop = |_| Err(Error::Cancelled);
    run_on_threads(1, || {
        build_with_batch_size(10).embed_stream(infinite, FeatureSource::Auto, stop)
    })
    .unwrap_err();
    assert!(read_count.into_inner() <= 6);
}

#[test]
fn cancellation_stops_only_the_job_that_holds_the_token() {
    let shared = build_predictor::<Cpu>(
        &train_model(&build_trainer(make_tiny_config())),
        Precision::Auto,
    );
    let start_job = || {
        let token = CancellationToken::default();
        (shared.with_cancellation(token.clone()), token)
    };

    let ((predictor, token), mut consumed_count) = (start_job(), 0);
    let result = predictor.predict_stream(std::iter::repeat_with(make_ubiquitin), |_| {
        consumed_count += 1;
        token.cancel();
        Ok(())
    });
    assert!(matches!(result, Err(Error::Cancelled)) && consumed_count == 1);
    assert!(matches!(
        predictor.predict(&make_ubiquitin()),
        Err(Error::Cancelled)
    ));
    assert!(matches!(
        predictor.predict_all(&make_ragged_proteins()),
        Err(Error::Cancelled)
    ));

    let (predictor, token) = start_job();
    let predictions = predictor.predict_iter(std::iter::repeat_with(make_ubiquitin));
    let results: Vec<_> = predictions.inspect(|_| token.cancel()).collect();
    assert!(matches!(results[..], [Ok(_), Err(Error::Cancelled)]));

    shared.predict(&make_ubiquitin()).unwrap();
}

#[test]
fn backend_chosen_by_name_matches_the_typed_predictor() {
    let model = Model::open("dcrnn").unwrap();
    let device = DynDevice::open("CPU".parse().unwrap(), None).unwrap();
    let dynamic = DynPredictor::on_device(&model, &device, &Options::default()).unwrap();
    let typed = build_predictor::<Cpu>(&model, Precision::Auto);
    assert!(
        dynamic.predict(&make_ubiquitin()).unwrap() == typed.predict(&make_ubiquitin()).unwrap()
    );

    assert!(matches!(
        "tpu".parse::<BackendName>(),
        Err(BackendError::UnknownName(_))
    ));
    assert!(matches!(
        DynDevice::open(BackendName::Cpu, Some(1)),
        Err(Error::Backend(BackendError::DeviceIndexOnCpu(1)))
    ));
}
