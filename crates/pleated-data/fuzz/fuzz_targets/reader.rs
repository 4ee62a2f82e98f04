//! Any bytes give valid records or errors: through format detection, through every format's
//! parser, as profiles and as predictions.

#![no_main]

use std::io::Cursor;
use std::sync::LazyLock;

use pleated_data::{
    InputFormat, MAX_RESIDUES, Notices, ProfileSet, ReadOptions, Reader, read_predictions,
};
use tempfile::NamedTempFile;

/// `read_predictions` and `ProfileSet::open` take paths.
static INPUT_FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());

/// Bounds the work on an input that decompresses to many records.
const MAX_RECORDS: usize = 1000;

fn assert_valid_sequence(sequence: &str) {
    assert!((1..=MAX_RESIDUES).contains(&sequence.len()));
    assert!(sequence.bytes().all(|byte| byte.is_ascii_uppercase()));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let formats = InputFormat::ALL.iter().copied().map(Some);
    for format in formats.chain([None]) {
        let options = ReadOptions::default().with_format(format);
        let reader = Reader::new(Cursor::new(bytes.to_vec()), "input").with_options(&options);
        for record in reader.take(MAX_RECORDS) {
            match record {
                Ok(protein) => assert_valid_sequence(protein.sequence()),
                Err(error) => assert!(error.to_string().starts_with("input")),
            }
        }
    }
    std::fs::write(INPUT_FILE.path(), bytes).unwrap();
    ProfileSet::open(INPUT_FILE.path(), &Notices::default()).ok();
    for prediction in read_predictions(INPUT_FILE.path()).unwrap_or_default() {
        assert_valid_sequence(prediction.sequence());
        assert_eq!(prediction.q8().len(), prediction.q3().len());
    }
});
