//! The check of outputs against inputs.

use std::fs;
use std::path::Path;

use pleated_data::{InputFiles, OverlapError};
use tempfile::TempDir;

/// A directory with `in/a.fasta`, `in/sub/b.fasta` and `other/c.fasta`.
fn create_tree() -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for name in ["in/a.fasta", "in/sub/b.fasta", "other/c.fasta"] {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, ">p\nMK\n").unwrap();
    }
    root
}

#[test]
fn output_file_must_not_be_an_input_under_any_name() {
    let root = create_tree();
    let path = |name| root.path().join(name);
    fs::hard_link(path("in/sub/b.fasta"), path("hard")).unwrap();
    let inputs = InputFiles::from_iter([path("in"), path("other/c.fasta"), path("missing")]);
    for name in ["in/a.fasta", "in/../other/c.fasta", "hard"] {
        let result = inputs.check_output_file(path(name));
        assert!(
            matches!(result, Err(OverlapError::SameFile { .. })),
            "{name}"
        );
    }
    assert_eq!(inputs.check_output_file(path("other/d.fasta")), Ok(()));
}

#[test]
fn output_must_not_be_inside_an_input_directory() {
    let root = create_tree();
    let path = |name| root.path().join(name);
    let inputs = InputFiles::from_iter([path("in")]);
    for result in [
        inputs.check_output_file(path("in/out.tsv")),
        inputs.check_output_file(path("in/sub/out.tsv")),
        inputs.check_output_directory(path("in"), |_| false),
        inputs.check_output_directory(path("in/new/deeper"), |_| false),
    ] {
        assert!(matches!(
            result,
            Err(OverlapError::InsideInputDirectory { .. })
        ));
    }
    assert_eq!(inputs.check_output_file(path("in/../out.tsv")), Ok(()));
}

#[test]
fn output_directory_is_rejected_only_if_an_input_could_be_written() {
    let root = create_tree();
    let inputs = InputFiles::from_iter([root.path().join("in/sub/b.fasta")]);
    let check = |directory, is_written: fn(&Path) -> bool| {
        inputs.check_output_directory(root.path().join(directory), is_written)
    };
    let is_fasta = |path: &Path| {
        path.extension()
            .is_some_and(|extension| extension == "fasta")
    };
    assert!(matches!(
        check("in/sub", is_fasta),
        Err(OverlapError::ContainsInput { .. })
    ));
    assert!(check("in", |_| true).is_err());
    assert_eq!(check("in", is_fasta), Ok(()));
    assert_eq!(check("in/sub", |path| path == "b.tsv"), Ok(()));
    assert_eq!(check("new", |_| true), Ok(()));
}

#[cfg(unix)]
#[test]
fn symbolic_links_are_followed() {
    use std::os::unix::fs::symlink;

    let root = create_tree();
    let path = |name| root.path().join(name);
    symlink(path("other"), path("in/linked")).unwrap();
    symlink(path("in"), path("alias")).unwrap();
    symlink(path("in/a.fasta"), path("link.tsv")).unwrap();
    let inputs = InputFiles::from_iter([path("in")]);
    for name in [
        "other/c.fasta",
        "other/new.tsv",
        "alias/new.tsv",
        "link.tsv",
    ] {
        assert!(inputs.check_output_file(path(name)).is_err(), "{name}");
    }
}
