use std::{collections::HashMap, fs};

use pleated::{Error, Model};
use safetensors::{SafeTensors, tensor::TensorView};

use crate::format_v1::get_v1_path;

fn load_modified(modify: impl FnOnce(&mut Vec<u8>)) -> pleated::Result<Model> {
    let mut bytes = fs::read(get_v1_path("model.safetensors")).unwrap();
    modify(&mut bytes);
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("model.safetensors"), bytes).unwrap();
    Model::load(directory)
}

/// The index just past the first occurrence of `text`.
fn find_end(bytes: &[u8], text: &str) -> usize {
    let start = bytes
        .windows(text.len())
        .position(|window| window == text.as_bytes());
    start.unwrap() + text.len()
}

/// Adds a tensor whose name sorts last, and updates the CRC to match.
fn append_tensor(bytes: &mut Vec<u8>, name: &str) {
    let (_, header) = SafeTensors::read_metadata(bytes).unwrap();
    let mut envelope: serde_json::Value = header.metadata().as_ref().unwrap()["pleated"]
        .parse()
        .unwrap();
    let mut hasher =
        crc32fast::Hasher::new_with_initial(envelope["crc32"].as_u64().unwrap() as u32);
    hasher.update(name.as_bytes());
    hasher.update(&[0; 4]);
    envelope["crc32"] = hasher.finalize().into();
    let mut tensors = SafeTensors::deserialize(bytes).unwrap().tensors();
    tensors.push((
        name.into(),
        TensorView::new(safetensors::Dtype::F32, vec![1], &[0; 4]).unwrap(),
    ));
    let metadata = HashMap::from([("pleated".into(), envelope.to_string())]);
    *bytes = safetensors::serialize(tensors, Some(metadata)).unwrap();
}

#[test]
fn save_and_from_bytes_preserve_the_stored_bytes() {
    let bytes = fs::read(get_v1_path("model.safetensors")).unwrap();
    let directory = tempfile::tempdir().unwrap();
    Model::from_bytes(bytes.clone())
        .unwrap()
        .save(&directory)
        .unwrap();
    assert_eq!(Model::load(&directory).unwrap().as_bytes(), bytes);
}

#[test]
fn corruption_anywhere_is_detected() {
    let modifications: [fn(&mut Vec<u8>); 6] = [
        Vec::clear,
        |bytes| bytes.truncate(100),
        |bytes| bytes.truncate(bytes.len() - 1),
        |bytes| *bytes.last_mut().unwrap() ^= 1,
        |bytes| bytes[..8].fill(0xff),
        |bytes| {
            let digit = find_end(bytes, r#"hidden\\\":"#);
            bytes[digit] ^= 1;
        },
    ];
    for modify in modifications {
        match load_modified(modify) {
            Err(Error::Corrupt { path, .. }) => assert!(path.ends_with("model.safetensors")),
            other => panic!("{:?}", other.map(|model| model.checksum())),
        }
    }
}

#[test]
fn unused_tensor_is_rejected() {
    for name in ["0.unused", "1.unused"] {
        match load_modified(|bytes| append_tensor(bytes, name)) {
            Err(Error::Corrupt { source, .. }) => assert!(
                source.to_string().contains("unused is not part"),
                "{source}"
            ),
            other => panic!("{:?}", other.map(|model| model.checksum())),
        }
    }
}

#[test]
fn later_format_version_is_rejected() {
    let result = load_modified(|bytes| {
        let digit = find_end(bytes, r#"format_version\":"#);
        bytes[digit] = b'9';
    });
    assert!(matches!(result, Err(Error::LaterFormat { found: 9, .. })));
}

#[test]
fn unknown_name_error_lists_the_pretrained_models() {
    let message = Model::open("dcrn").unwrap_err().to_string();
    assert!(
        message.contains("`dcrn`") && message.contains("(dcrnn"),
        "{message}"
    );
}
