use std::fs;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use safetensors::{Dtype, tensor::TensorView};

use crate::support::{Sandbox, TRAIN};

pub const CONFIG: &str = r#"{"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 2,
    "num_hidden_layers": 1, "position_embedding_type": "rotary", "token_dropout": true}"#;
/// The residues' own embedding is too small to learn from, so the features must serve.
pub const WITH_ENCODER: &str =
    "--set network.encoder=test/encoder --set network.embedding=1 --set network.projection=16";

/// The `model.safetensors` of a tiny ESM-2 with random weights.
pub fn weights(seed: u64) -> Vec<u8> {
    let mut shapes = vec![(
        "esm.embeddings.word_embeddings.weight".to_owned(),
        vec![33, 32],
    )];
    for (name, shape) in [
        ("emb_layer_norm_after", vec![32]),
        ("layer.0.LayerNorm", vec![32]),
        ("layer.0.attention.LayerNorm", vec![32]),
        ("layer.0.attention.self.query", vec![32, 32]),
        ("layer.0.attention.self.key", vec![32, 32]),
        ("layer.0.attention.self.value", vec![32, 32]),
        ("layer.0.attention.output.dense", vec![32, 32]),
        ("layer.0.intermediate.dense", vec![48, 32]),
        ("layer.0.output.dense", vec![32, 48]),
    ] {
        shapes.push((format!("esm.encoder.{name}.bias"), vec![shape[0]]));
        shapes.push((format!("esm.encoder.{name}.weight"), shape));
    }
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let bytes = shapes.iter().map(|(name, shape)| {
        let scale = if name.contains("layer.0") { 0.1 } else { 1.0 };
        let values =
            (0..shape.iter().product()).map(|_: usize| rng.random_range(-1.0f32..1.0) * scale);
        values.flat_map(f32::to_le_bytes).collect::<Vec<_>>()
    });
    let bytes: Vec<_> = bytes.collect();
    let views = shapes
        .into_iter()
        .zip(&bytes)
        .map(|((name, shape), bytes)| (name, TensorView::new(Dtype::F32, shape, bytes).unwrap()));
    safetensors::serialize(views, None).unwrap()
}

pub fn write_encoder(sandbox: &Sandbox, directory: &str, weights: &[u8]) {
    sandbox.write(&format!("{directory}/config.json"), CONFIG);
    sandbox.write(&format!("{directory}/model.safetensors"), weights);
}

#[test]
fn head_learns_from_cached_features_and_rejects_another_encoder() {
    let sandbox = Sandbox::new();
    write_encoder(&sandbox, "right", &weights(1));
    write_encoder(&sandbox, "other", &weights(2));
    write_encoder(&sandbox, "truncated", &weights(1)[..9000]);
    let train = |out| {
        sandbox.run(&format!(
            "{TRAIN} {WITH_ENCODER} --encoder right --cache cache --out {out}"
        ))
    };
    assert!(train("first").stderr.contains("encoding"));
    assert!(sandbox.evaluate_q8("--model first --encoder right") > 90.0);
    assert!(!train("cached").stderr.contains("encoding"));

    let directory = format!("cache/{}", sandbox.list_names("cache")[0]);
    let shard = format!("{directory}/{}", sandbox.list_names(&directory)[0]);
    fs::write(sandbox.path(&shard), &sandbox.read(&shard)[..5000]).unwrap();
    assert!(train("recomputed").stderr.contains("encoding"));
    for out in ["cached", "recomputed"] {
        assert!(
            sandbox.read(&format!("{out}/model.safetensors"))
                == sandbox.read("first/model.safetensors")
        );
    }

    let predict = |encoder| {
        sandbox.run(&format!(
            "predict one.fasta --model first --encoder {encoder}"
        ))
    };
    predict("other").assert_error("is not the encoder");
    predict("truncated").assert_error("truncated/model.safetensors");
    sandbox.write("long.fasta", format!(">long\n{}\n", "MKVLAW".repeat(1000)));
    let table = sandbox.run_ok("predict long.fasta --model first --encoder right");
    assert_eq!(table.lines().count(), 6001);
}
