//! `pleated embed`.

use std::collections::BTreeMap;

use pleated::{FeatureSource, Model, Options, Precision, Predictor, Protein, backend::Cpu};
use safetensors::SafeTensors;

use crate::support::{Sandbox, UBIQUITIN};

/// The shape and values of each tensor in a file.
fn read_tensors(sandbox: &Sandbox, name: &str) -> BTreeMap<String, (Vec<usize>, Vec<f32>)> {
    let bytes = sandbox.read(name);
    let tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
    let tensors = tensors.into_iter().map(|(name, tensor)| {
        let values = tensor
            .data()
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(f32::from_le_bytes);
        (name, (tensor.shape().to_vec(), values.collect()))
    });
    tensors.collect()
}

#[test]
fn output_matches_the_library_in_f32() {
    let sandbox = Sandbox::new();
    sandbox.run_ok("embed one.fasta -o residues.safetensors --inference-batch 10");
    sandbox.run_ok("embed one.fasta -o mean.safetensors --pool mean");

    let model = Model::open("dcrnn").unwrap();
    let options = Options {
        precision: Precision::F32,
        ..Options::default()
    };
    let predictor = Predictor::<Cpu>::new(&model, &Default::default(), &options).unwrap();
    let protein = Protein::new("ubiquitin", UBIQUITIN).unwrap();
    let residues = predictor.embed(&protein, FeatureSource::Trunk).unwrap();
    for (name, embedding) in [("mean", residues.to_mean()), ("residues", residues)] {
        let tensor = (embedding.shape().to_vec(), embedding.values().to_vec());
        let expected = BTreeMap::from([("ubiquitin".to_owned(), tensor)]);
        assert!(
            read_tensors(&sandbox, &format!("{name}.safetensors")) == expected,
            "{name}"
        );
    }

    let (_, header) = SafeTensors::read_metadata(&sandbox.read("mean.safetensors")).unwrap();
    let metadata = header.metadata().as_ref().unwrap();
    assert_eq!(
        ["model", "checksum", "features", "pool", "precision"].map(|key| &metadata[key][..]),
        ["dcrnn", &model.checksum(), "trunk", "mean", "f32"]
    );
}

#[test]
fn shared_ids_stay_distinct_and_invalid_records_are_skipped() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in.fasta",
        ">p53 R175H\nMEEP\n>invalid\nMK?!V\n>p53 L344P\nMEEPQ\n",
    );
    let result = sandbox.run("embed in.fasta --sequence MKV -o out.safetensors");
    assert_eq!(result.code, Some(3), "{}", result.stderr);
    assert!(result.stderr.contains("in.fasta"), "{}", result.stderr);
    let tensors = read_tensors(&sandbox, "out.safetensors");
    let lengths: Vec<_> = (tensors.iter())
        .map(|(name, (shape, _))| (&name[..], shape[0]))
        .collect();
    assert_eq!(
        lengths,
        [("p53 L344P", 5), ("p53 R175H", 4), ("sequence_1", 3)]
    );
}

#[test]
fn failure_changes_no_file() {
    let sandbox = Sandbox::new();
    sandbox.write("out.safetensors", "previous");
    sandbox.write("invalid.fasta", ">invalid\nMK?!V\n");
    sandbox.write("in/a.fasta", ">a\nMKV\n");
    let (names, input) = (sandbox.list_names("."), sandbox.read("one.fasta"));
    for (arguments, cause) in [
        ("one.fasta -o ./one.fasta", "is also an input"),
        ("in -o in/out.safetensors", "inside the input directory"),
        ("one.fasta -o in", "directory"),
        (
            "one.fasta -o missing/out.safetensors",
            "missing/out.safetensors",
        ),
        ("one.fasta -o -", "must name a file"),
        ("invalid.fasta -o out.safetensors", "no protein"),
        (
            "one.fasta --features encoder -o out.safetensors",
            "no encoder",
        ),
    ] {
        sandbox
            .run(&format!("embed {arguments}"))
            .assert_error(cause);
    }
    assert_eq!(sandbox.list_names("."), names);
    assert_eq!(sandbox.read("one.fasta"), input);
    assert_eq!(sandbox.read("out.safetensors"), b"previous");
}
