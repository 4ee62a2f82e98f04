//! Finding an encoder in the hub's cache, which needs no `download` feature and no network.

use sha2::{Digest, Sha256};

use crate::{
    encoder::{CONFIG, WITH_ENCODER, weights, write_encoder},
    support::{Sandbox, TRAIN},
};

pub const PINNED_NAME: &str = "facebook/esm2_t6_8M_UR50D";
pub const PINNED_REVISION: &str = "c731040fcd8d73dceaa04b0a8e6329b345b0f5df";
pub const PREDICT: &str = "predict one.fasta --model model";

/// Trains `model` on a tiny encoder called `name`, and returns the output of [`PREDICT`].
pub fn train_on_encoder(sandbox: &Sandbox, name: &str) -> String {
    write_encoder(sandbox, "local", &weights(1));
    sandbox.run_ok(&format!(
        "{TRAIN} {WITH_ENCODER} --set network.encoder={name} --epochs 1 --encoder local --out model"
    ));
    sandbox.run_ok(&format!("{PREDICT} --encoder local"))
}

#[test]
fn pinned_snapshot_is_found_after_main_moves_and_without_certificates() {
    let sandbox = Sandbox::new();
    let expected = train_on_encoder(&sandbox, PINNED_NAME);
    let repository = "hub/models--facebook--esm2_t6_8M_UR50D";
    write_encoder(
        &sandbox,
        &format!("{repository}/snapshots/later"),
        &weights(2),
    );
    sandbox.write(&format!("{repository}/refs/main"), "later");
    sandbox.run(PREDICT).assert_error("not in the cache");

    write_encoder(
        &sandbox,
        &format!("{repository}/snapshots/{PINNED_REVISION}"),
        &weights(1),
    );
    let mut command = sandbox.command(PREDICT);
    command
        .env("SSL_CERT_FILE", "absent")
        .env("SSL_CERT_DIR", "absent");
    assert_eq!(
        String::from_utf8(command.output().unwrap().stdout).unwrap(),
        expected
    );
}

#[cfg(unix)]
#[test]
fn unpinned_snapshot_is_found_by_checksum_after_main_moves() {
    let sandbox = Sandbox::new();
    let expected = train_on_encoder(&sandbox, "test/encoder");
    let (repository, checksum) = (
        "hub/models--test--encoder",
        hex::encode(Sha256::digest(weights(1))),
    );
    write_encoder(
        &sandbox,
        &format!("{repository}/snapshots/later"),
        &weights(2),
    );
    sandbox.write(&format!("{repository}/refs/main"), "later");
    sandbox.write(&format!("{repository}/blobs/{checksum}"), weights(1));
    sandbox.write(
        &format!("{repository}/snapshots/earlier/config.json"),
        CONFIG,
    );
    let link = sandbox.path(&format!("{repository}/snapshots/earlier/model.safetensors"));
    std::os::unix::fs::symlink(format!("../../blobs/{checksum}"), link).unwrap();
    assert_eq!(sandbox.run_ok(PREDICT), expected);
}

#[test]
fn encoder_name_must_be_a_hub_name() {
    let output = Sandbox::new().run(&format!(
        "{TRAIN} --set network.encoder=../outside --out model"
    ));
    output.assert_error("not a hub name");
}
