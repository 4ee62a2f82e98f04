//! No command replaces an input or reads its own output, and a path's extension means its format.

use std::fs::{self, File};

use crate::support::{CommandOutput, Sandbox, UBIQUITIN};

/// A sandbox with `in/a.fasta`, `in/b.fasta` and a copy of the default model in `model/`.
fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for id in ["a", "b"] {
        sandbox.write(&format!("in/{id}.fasta"), format!(">{id}\n{UBIQUITIN}\n"));
    }
    let model = pleated::Model::open("dcrnn").unwrap();
    model.save(sandbox.path("model")).unwrap();
    sandbox
}

#[test]
fn overlapping_output_is_rejected_before_anything_is_written() {
    let sandbox = create_sandbox();
    sandbox.write("predicted.tsv", sandbox.run_ok("predict valid.tsv"));
    let protected = [
        "in/a.fasta",
        "one.fasta",
        "valid.tsv",
        "predicted.tsv",
        "model/model.safetensors",
    ];
    let take_snapshot = || {
        (
            protected.map(|name| sandbox.read(name)),
            sandbox.list_names(""),
            sandbox.list_names("in"),
        )
    };
    let before = take_snapshot();
    for (arguments, cause) in [
        ("predict in -o in/out.tsv", "inside the input directory"),
        ("predict in -o in/results/", "inside the input directory"),
        ("predict in -o in/a.fasta", "also an input"),
        (
            "predict in/a.fasta --format fasta -o in",
            "could replace the input",
        ),
        ("predict - -o one.fasta", "standard input"),
        (
            "predict one.fasta --profile in -o in/a.fasta",
            "also an input",
        ),
        (
            "predict one.fasta --profile valid.tsv -o ./valid.tsv",
            "also an input",
        ),
        (
            "predict one.fasta --model model -o model/model.safetensors",
            "also an input",
        ),
        ("evaluate valid.tsv --plot valid.tsv", "also an input"),
        (
            "evaluate valid.tsv --predictions predicted.tsv --plot predicted.tsv",
            "also an input",
        ),
        (
            "evaluate valid.tsv --model model --plot model/model.safetensors",
            "also an input",
        ),
    ] {
        let stdin = File::open(sandbox.path("one.fasta")).unwrap();
        CommandOutput::from_command(sandbox.command(arguments).stdin(stdin)).assert_error(cause);
        assert!(take_snapshot() == before, "{arguments}");
    }
    sandbox.run_ok("predict in/a.fasta --format ss2 -o in");
    sandbox.run_ok("predict one.fasta --model model -o model/out.tsv");
}

#[test]
fn redirected_output_is_not_read_as_an_input() {
    let sandbox = create_sandbox();
    let expected = sandbox.run_ok("predict in");
    for _ in 0..2 {
        let stdout = File::create(sandbox.path("in/out.tsv")).unwrap();
        CommandOutput::from_command(sandbox.command("predict in").stdout(stdout)).into_stdout();
        assert_eq!(sandbox.read("in/out.tsv"), expected.as_bytes());
    }
    let appended = File::options()
        .append(true)
        .open(sandbox.path("in/a.fasta"));
    CommandOutput::from_command(sandbox.command("predict in").stdout(appended.unwrap()))
        .assert_error("also an input");

    // What `predict in | tee in/out.tsv` finds when it starts.
    sandbox.write("in/out.tsv", "");
    let outcome = sandbox.run("predict in");
    assert_eq!((outcome.code, outcome.stdout), (Some(3), expected));
}

#[test]
fn extension_selects_the_format_or_lists_the_formats() {
    let sandbox = Sandbox::new();
    for (name, start) in [
        ("x.json", &b"[\n{"[..]),
        ("x.fa", b">ubiquitin\n"),
        ("x.svg", b"<svg"),
        ("x.gff", b"##gff-version 3\n"),
        ("x.tsv.gz", &[0x1f, 0x8b]),
        ("x.out", b"id\tpos"),
    ] {
        sandbox.run_ok(&format!("predict one.fasta -o {name}"));
        assert!(sandbox.read(name).starts_with(start), "{name}");
    }
    for (arguments, cause) in [
        ("predict one.fasta -o y.xlsx", ".tsv, .fasta"),
        (
            "predict one.fasta --format ss2 -o y.json",
            "means the format json",
        ),
        ("evaluate valid.tsv --plot y.png", ".svg"),
    ] {
        sandbox.run(arguments).assert_error(cause);
    }
    assert!(
        !sandbox
            .list_names("")
            .iter()
            .any(|name| name.starts_with("y."))
    );
}

#[cfg(unix)]
mod signals {
    use std::io::Write;
    use std::process::{Child, Command, Stdio};

    use super::*;

    /// Starts `predict` from a shell after `setup`, and returns once it is reading standard input.
    fn start_prediction(sandbox: &Sandbox, setup: &str) -> Child {
        fs::create_dir(sandbox.path("out")).unwrap();
        let script = format!("{setup} exec \"$0\" predict - -o out/result.tsv");
        let mut child = Command::new("sh")
            .args(["-c", &script, env!("CARGO_BIN_EXE_pleated")])
            .current_dir(sandbox.path(""))
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        // More than a pipe holds, so the write returns only once the command is reading.
        let input = format!(">p\nMKVL\n{}", ";\n".repeat(500_000));
        child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(input.as_bytes())
            .unwrap();
        assert_eq!(
            sandbox.list_names("out").len(),
            1,
            "the temporary file exists"
        );
        child
    }

    fn send_signal(child: &Child, name: &str) {
        let script = format!("kill -{name} {}", child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &script])
                .status()
                .unwrap()
                .success()
        );
    }

    #[test]
    fn interrupt_removes_the_temporary_file() {
        for setup in ["", "trap '' HUP;"] {
            let sandbox = Sandbox::new();
            let mut child = start_prediction(&sandbox, setup);
            // `wait` would close standard input, and so let the run finish.
            let _stdin = child.stdin.take();
            send_signal(&child, "TERM");
            assert_eq!(child.wait().unwrap().code(), Some(130));
            assert!(sandbox.list_names("out").is_empty());
        }
    }

    #[test]
    fn ignored_signal_stays_ignored() {
        for signal in ["HUP", "INT", "TERM"] {
            let sandbox = Sandbox::new();
            let mut child = start_prediction(&sandbox, &format!("trap '' {signal};"));
            send_signal(&child, signal);
            assert_eq!(child.wait().unwrap().code(), Some(0), "{signal}");
            assert_eq!(sandbox.list_names("out"), ["result.tsv"]);
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn run_on_a_terminal_ends_with_a_summary_line() {
    let sandbox = Sandbox::new();
    sandbox.write("mixed.fasta", ">good\nMKVL\n>empty\n");
    for (input, expected) in [
        (
            "one.fasta",
            "1 protein predicted by dcrnn, 0 with a profile; 0 records skipped",
        ),
        (
            "mixed.fasta",
            "1 protein predicted by dcrnn, 0 with a profile: 1 record",
        ),
    ] {
        // util-linux's `script` runs the command on a pseudoterminal.
        let output = std::process::Command::new("script")
            .args([
                "-qc",
                &format!("\"$PLEATED\" predict {input} -o out.tsv"),
                "/dev/null",
            ])
            .env("PLEATED", env!("CARGO_BIN_EXE_pleated"))
            .current_dir(sandbox.path(""))
            .output()
            .unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        assert!(text.lines().last().unwrap().contains(expected), "{text}");
    }
}
