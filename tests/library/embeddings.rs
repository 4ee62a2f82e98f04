use std::{collections::BTreeMap, fs};

use approx::assert_abs_diff_eq;
use pleated::{
    Batch, EmbeddingWriter, Error, FeatureSource, Model, Precision, Protein, backend::Cpu,
    diagnostics::synthetic_proteins,
};
use safetensors::SafeTensors;

use crate::support::{
    build_predictor, build_trainer, make_tiny_config, make_ubiquitin, run_on_threads, to_values,
    train_model,
};

#[test]
fn embedding_is_the_trunk_output_of_each_member() {
    let device = Default::default();
    let members = ["training.seed=1", "network.hidden=5"]
        .map(|assignment| train_model(&build_trainer(make_tiny_config().set(assignment).unwrap())));
    let trunks = members.iter().map(|model| {
        let network = model.network::<Cpu>(&device).unwrap();
        let trunk = network.forward_trunk(&Batch::new([&make_ubiquitin()], &device));
        assert_eq!(trunk.dims(), [76, network.d_trunk()]);
        trunk
    });
    let expected = pleated::concat_features(trunks.collect());

    let predictor = build_predictor::<Cpu>(&Model::join(members).unwrap(), Precision::F32);
    let embedding = predictor
        .embed(&make_ubiquitin(), FeatureSource::Auto)
        .unwrap();
    assert_eq!(embedding.shape(), [76, (20 + 2 * 9) + (20 + 2 * 5)]);
    assert_eq!(embedding.values(), to_values(expected.clone()));
    let mean = embedding.to_mean();
    assert_eq!(mean.shape(), &embedding.shape()[1..]);
    assert_abs_diff_eq!(
        mean.values(),
        &to_values(expected.mean_dim(0))[..],
        epsilon = 1e-5
    );
    let missing = predictor.embed(&make_ubiquitin(), FeatureSource::Encoder);
    assert!(matches!(missing, Err(Error::NoEncoder)));
}

#[test]
fn embed_stream_matches_single_proteins_in_order() {
    let predictor = build_predictor::<Cpu>(
        &train_model(&build_trainer(make_tiny_config())),
        Precision::Auto,
    );
    let (proteins, mut streamed) = (synthetic_proteins(100, 4), vec![]);
    let collect = |embedding| {
        streamed.push(embedding);
        Ok::<_, Error>(())
    };
    run_on_threads(1, || {
        predictor.embed_stream(proteins.clone(), FeatureSource::Trunk, collect)
    })
    .unwrap();
    let embed = |protein| predictor.embed(protein, FeatureSource::Trunk).unwrap();
    assert!(streamed == proteins.iter().map(embed).collect::<Vec<_>>());
}

#[test]
fn writer_gives_each_record_a_distinct_tensor() {
    let ids_and_names = [
        ("p53", "p53"),
        ("p53", "p53~2"),
        ("p53~2", "p53~2~2"),
        ("p53", "p53~3"),
        ("__metadata__", "__metadata__~2"),
        ("quote\"and\\backslash", "quote\"and\\backslash"),
    ];
    let proteins: Vec<_> = (ids_and_names.iter().zip(1..))
        .map(|((id, _), length)| Protein::new(*id, &"MK".repeat(length)).unwrap())
        .collect();
    let predictor = build_predictor::<Cpu>(&Model::open("dcrnn").unwrap(), Precision::Auto);
    let embeddings = predictor.embed_all(&proteins, FeatureSource::Auto).unwrap();

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out.safetensors");
    let mut writer = EmbeddingWriter::create(&path, &[("key", "value")]).unwrap();
    for embedding in &embeddings {
        writer.write(embedding).unwrap();
    }
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
    writer.finish().unwrap();

    let bytes = fs::read(path).unwrap();
    let (header_size, header) = SafeTensors::read_metadata(&bytes).unwrap();
    assert_eq!(header_size % 8, 0);
    assert_eq!(header.metadata().as_ref().unwrap()["key"], "value");
    let tensors = BTreeMap::from_iter(SafeTensors::deserialize(&bytes).unwrap().tensors());
    assert_eq!(tensors.len(), embeddings.len());
    for ((_, name), embedding) in ids_and_names.iter().zip(&embeddings) {
        let values = tensors[*name].data().as_chunks().0.iter().copied();
        assert_eq!(tensors[*name].shape(), embedding.shape());
        assert_eq!(
            values.map(f32::from_le_bytes).collect::<Vec<_>>(),
            embedding.values()
        );
    }
}

#[test]
fn writer_rejects_a_header_that_readers_would_reject() {
    let protein = Protein::new("x".repeat(51_000_000), "M").unwrap();
    let predictor = build_predictor::<Cpu>(&Model::open("dcrnn").unwrap(), Precision::Auto);
    let embedding = predictor.embed(&protein, FeatureSource::Auto).unwrap();
    let directory = tempfile::tempdir().unwrap();
    let mut writer = EmbeddingWriter::create(directory.path().join("out"), &[]).unwrap();
    writer.write(&embedding).unwrap();
    let error = writer.write(&embedding).unwrap_err();
    assert!(error.to_string().contains("split the input"));
}
