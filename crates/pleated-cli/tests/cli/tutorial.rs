//! Runs the commands of docs/tutorial.md.

#![cfg(unix)]

use std::{env, path::Path, process::Command};

use crate::support::{CommandOutput, Sandbox};

#[test]
fn tutorial_commands_produce_their_files() {
    let page = include_str!("../../../../docs/tutorial.md");
    let blocks = page.split("```sh\n").skip(1);
    let script: String = blocks
        .map(|block| block.split_once("```").unwrap().0)
        .collect();
    let binary_directory = Path::new(env!("CARGO_BIN_EXE_pleated")).parent().unwrap();
    let search_path = format!(
        "{}:{}",
        binary_directory.display(),
        env::var("PATH").unwrap()
    );
    let sandbox = Sandbox::new();
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script]).env("PATH", search_path);
    CommandOutput::from_command(shell.current_dir(sandbox.path(""))).into_stdout();

    let read_text = |name| String::from_utf8(sandbox.read(name)).unwrap();
    assert_eq!(read_text("summary.tsv").lines().count(), 1 + 3);
    assert_eq!(read_text("variants.tsv").lines().count(), 1 + 3);
    for (name, expected) in [
        ("segments.tsv", "id\tstart\tend\tstate\tconf\n"),
        ("features.gff3", "\tbeta_strand\t"),
        ("report.html", "\"id\":\"thioredoxin\""),
        ("ubiquitin.svg", ">MQIFVKTLTG"),
        ("variants.svg", ">wild type<"),
    ] {
        assert!(read_text(name).contains(expected), "{name}");
    }
}
