//! Files, directories and streams as outputs, and the formats that paths select.

use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

use pleated_data::{ExtensionError, Format, Writer, write_atomically};

use crate::outputs::create_example;
use crate::support::*;

fn list_names(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

fn write_ids(directory: &Path, ids: &[&str]) {
    let predictions: Vec<_> = ids.iter().flat_map(|id| create_example(id)).collect();
    write_to(directory, Format::Fasta, &predictions);
}

#[test]
fn extension_selects_its_format_or_is_rejected() {
    for format in Format::ALL {
        for path in [
            format!("a.{}", format.extension()),
            format!("a.b.{format}.GZ"),
        ] {
            assert_eq!(Format::for_path(&path, None), Ok(format), "{path}");
        }
    }
    for (path, requested, expected) in [
        ("a", None, Format::Tsv),
        ("a.txt", None, Format::Tsv),
        ("a.out.gz", None, Format::Tsv),
        ("a.gz", None, Format::Tsv),
        ("a.FA", None, Format::Fasta),
        ("a.gff", None, Format::Gff3),
        ("run.2/", None, Format::Tsv),
        ("a.ss3", Some(Format::Ss2), Format::Ss2),
        ("a.tsv", Some(Format::Segments), Format::Segments),
    ] {
        assert_eq!(Format::for_path(path, requested), Ok(expected), "{path}");
    }
    for (path, requested) in [
        ("a.dat", None),
        ("a.tsv.bz2", None),
        ("a.png", Some(Format::Svg)),
    ] {
        let message = Format::for_path(path, requested).unwrap_err().to_string();
        assert!(
            message.contains(".tsv, .fasta") && message.contains(".svg"),
            "{message}"
        );
    }
    let conflict = Format::for_path("a.json", Some(Format::Tsv));
    assert!(matches!(conflict, Err(ExtensionError::Conflict { .. })));
}

#[test]
fn final_gz_compresses_the_file() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out.tsv.gz");
    let predictions = [700, 900].map(|length| random_prediction(&mut generator(0), "p", length));
    write_to(&path, Format::Tsv, &predictions);
    let mut text = String::new();
    let mut decoder = flate2::read::GzDecoder::new(fs::File::open(path).unwrap());
    decoder.read_to_string(&mut text).unwrap();
    assert_eq!(text, written(Format::Tsv, &predictions));
}

#[test]
fn directory_gets_one_safe_file_for_each_protein() {
    let root = tempfile::tempdir().unwrap();
    let directory = root.path().join("out/");
    let long_id = "x".repeat(5000);
    let ids = [
        "a",
        "a",
        "A",
        "a~2",
        "../up",
        "/abs",
        "..",
        "sp|P1|B_C",
        "",
        "nul",
        &long_id,
    ];
    write_ids(&directory, &ids);
    assert_eq!(list_names(root.path()), ["out"]);
    let names = list_names(&directory);
    assert_eq!(names.len(), ids.len());
    for name in ["a.fasta", "a~2.fasta", "sp_P1_B_C.fasta"] {
        assert!(
            names.iter().any(|other| other == name),
            "{name} in {names:?}"
        );
    }
    assert!(
        names
            .iter()
            .all(|name| name.len() < 255 && !name.starts_with(['.', '-', 'n']))
    );
    assert_eq!(
        fs::read_to_string(directory.join("a.fasta")).unwrap(),
        ">a\nMU\nCE\n"
    );
}

#[test]
fn separate_runs_into_one_directory_replace_only_their_own_files() {
    let directory = tempfile::tempdir().unwrap();
    let long_ids = ["1", "2"].map(|ending| "x".repeat(300) + ending);
    let ids = [
        "αβγ",
        "δεζ",
        "1abc_A",
        "1abc_a",
        "a|b",
        "a:b",
        "a_b",
        &long_ids[0],
        &long_ids[1],
    ];
    for id in ids.iter().chain(ids.iter().rev()) {
        write_ids(directory.path(), &[id]);
    }
    let names = list_names(directory.path());
    let folded: std::collections::HashSet<_> =
        names.iter().map(|name| name.to_lowercase()).collect();
    assert_eq!(
        (names.len(), folded.len()),
        (ids.len(), ids.len()),
        "{names:?}"
    );
}

#[test]
fn unfinished_writer_keeps_the_existing_file() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out.tsv");
    write_atomically(&path, b"old").unwrap();
    let mut writer = Writer::create(&path, Format::Tsv).unwrap();
    writer
        .write(&random_prediction(&mut generator(0), "p", 5000))
        .unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert!(writer.temporary_path().unwrap().exists());
    drop(writer);
    assert_eq!(
        (list_names(directory.path()), fs::read(&path).unwrap()),
        (vec!["out.tsv".into()], b"old".into())
    );
    let error = Writer::create(directory.path().join("missing/out.tsv"), Format::Tsv)
        .err()
        .unwrap();
    assert!(error.to_string().contains("out.tsv") && !error.to_string().contains(".pleated-"));
}

#[test]
fn closed_pipe_is_distinguished_from_other_write_errors() {
    let (_, pipe) = io::pipe().unwrap();
    assert!(
        Writer::new(pipe, Format::Tsv)
            .finish()
            .unwrap_err()
            .is_closed_pipe()
    );

    struct FailsOnce(bool);
    impl Write for FailsOnce {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            match std::mem::take(&mut self.0) {
                true => Err(io::ErrorKind::StorageFull.into()),
                false => Ok(bytes.len()),
            }
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut writer = Writer::new(FailsOnce(true), Format::Tsv);
    writer.write(&create_example("p")[0]).unwrap();
    assert!(!writer.flush().unwrap_err().is_closed_pipe());
    assert!(writer.finish().is_err());
}

#[cfg(unix)]
#[test]
fn links_pipes_and_permissions_are_preserved() {
    use std::os::unix::fs::{FileTypeExt, symlink};

    let directory = tempfile::tempdir().unwrap();
    let [regular, new, link, fifo] =
        ["regular", "new", "link", "fifo"].map(|name| directory.path().join(name));
    fs::write(&regular, "").unwrap();
    write_atomically(&new, b"").unwrap();
    assert_eq!(
        new.metadata().unwrap().permissions(),
        regular.metadata().unwrap().permissions()
    );

    symlink(&regular, &link).unwrap();
    write_atomically(&link, b"through").unwrap();
    assert!(link.is_symlink() && fs::read(&regular).unwrap() == b"through");

    assert!(
        std::process::Command::new("mkfifo")
            .arg(&fifo)
            .status()
            .unwrap()
            .success()
    );
    std::thread::scope(|scope| {
        scope.spawn(|| write_to(&fifo, Format::Fasta, &create_example("p")));
        assert_eq!(fs::read_to_string(&fifo).unwrap(), ">p\nMU\nCE\n");
    });
    assert!(fifo.metadata().unwrap().file_type().is_fifo());
}
