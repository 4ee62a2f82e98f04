//! The CB6133 layout.

use std::fs;

use approx::assert_abs_diff_eq;
use pleated_data::cb6133::{LabelledData, Split, read_split};
use pleated_data::{Accessibility, Reader, read_all};

use crate::support::*;

fn encode_header(kind: &str, shape: &str) -> Vec<u8> {
    let text = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({shape}), }}\n");
    [
        b"\x93NUMPY\x01\x00",
        &(text.len() as u16).to_le_bytes()[..],
        text.as_bytes(),
    ]
    .concat()
}

/// One row: glutamate in a helix, then X with no state.
fn create_row(channels: usize) -> Vec<f32> {
    let mut values = vec![0.0; 700 * channels];
    for channel in [2, 27, channels - 23, channels + 20] {
        values[channel] = 1.0;
    }
    values[channels - 3..channels - 1].copy_from_slice(&[0.25, 0.75]);
    values
}

pub fn encode_array() -> Vec<u8> {
    let values = create_row(57).into_iter().flat_map(f32::to_le_bytes);
    encode_header("<f4", "1, 39900")
        .into_iter()
        .chain(values)
        .collect()
}

#[test]
fn channel_counts_and_dtypes_give_identical_proteins() {
    let protein = read(encode_array()).remove(0);
    assert_eq!(
        (protein.sequence(), letters(&protein).as_str()),
        ("EX", "H?")
    );
    assert_eq!(
        protein.accessibility().unwrap(),
        [Some(Accessibility::Absolute), None]
    );
    assert_eq!(protein.profile().unwrap()[0][18..], [0.0, 0.75]);
    let values = create_row(55)
        .into_iter()
        .flat_map(|value| f64::from(value).to_be_bytes());
    let narrow: Vec<_> = encode_header(">f8", "1L, 700L, 55L")
        .into_iter()
        .chain(values)
        .collect();
    assert_eq!(read(gzip(narrow)), [protein]);
}

#[test]
fn invalid_arrays_are_rejected() {
    assert_rejected(&encode_array()[..9000], "truncated");
    assert_rejected(&encode_array()[..20], "truncated");
    assert_rejected(encode_header("<f4", "3, 700, 21"), "[3, 700, 21]");
    assert_rejected(encode_header("|O", "3, 39900"), "float32");
    assert_rejected(encode_header("<f8", "99999999999, 39900"), "over the limit");
}

#[test]
fn splits_match_published_ranges() {
    let sizes = |rows| {
        [Split::Train, Split::Test, Split::Validation].map(|s| s.rows(rows).map(Iterator::count))
    };
    assert_eq!(sizes(6133), [5600, 272, 256].map(Some));
    assert_eq!(sizes(5926), [5430, 255, 236].map(Some));
    assert_eq!(sizes(5534), [Some(5534), None, None]);

    // Gzip members can be joined, which makes a full-size array cheap to write.
    let row = gzip(
        create_row(55)
            .into_iter()
            .flat_map(f32::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("cb.npy.gz");
    fs::write(
        &path,
        [gzip(encode_header("<f4", "6133, 38500")), row.repeat(6133)].concat(),
    )
    .unwrap();
    let test = read_split(&path, Split::Test).unwrap();
    assert_eq!(
        (test.len(), test[0].id(), test[271].id()),
        (272, "cb_5605", "cb_5876")
    );
    fs::write(directory.path().join("extra.tsv"), crate::labels::TABLE).unwrap();
    let readers = [
        (reader(fs::read(&path).unwrap()), 0),
        (Reader::open(directory.path()).unwrap(), 1),
    ];
    for (reader, extra_count) in readers {
        let notices = reader.notices();
        let data = LabelledData::read([reader]).unwrap();
        assert_eq!(data.select(Split::Train).len(), 5600 + extra_count);
        assert_eq!(data.published_split(Split::Validation).unwrap().len(), 256);
        assert!(notices.take()[0].to_string().contains("train split"));
    }
    fs::write(&path, encode_array()).unwrap();
    let message = read_split(&path, Split::Test).unwrap_err().to_string();
    assert!(message.ends_with("cb.npy.gz: an array of 1 proteins has no published test split"));
}

#[test]
#[ignore = "needs PLEATED_SHARED"]
fn shared_data_array_matches_its_source_rows() {
    let data = get_shared_path("data");
    let sample = read_all(data.join("cb6133_layout.npy.gz")).unwrap();
    let table = read_all(data.join("valid.tsv.gz")).unwrap();
    let rows = table
        .iter()
        .filter(|p| p.accessibility().is_some() && !letters(p).contains('?'));
    assert_eq!(sample.len(), 16);
    for (found, row) in sample.iter().zip(rows) {
        assert_eq!(
            (found.sequence(), found.states()),
            (row.sequence(), row.states())
        );
        assert_eq!(found.accessibility(), row.accessibility());
        let [found, row] = [found, row].map(|p| p.profile().unwrap().as_flattened());
        assert_abs_diff_eq!(found, row, epsilon = 1e-6);
    }
}
