use std::{fs::File, io::Read};

use crate::support::{CommandOutput, Sandbox, UBIQUITIN};

#[test]
fn file_stdin_and_sequence_flag_agree() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.run("predict one.fasta");
    assert_eq!(outcome.stderr, "", "no progress bar in a log");
    let table = outcome.into_stdout();
    assert!(table.starts_with("id\tpos\taa\tq8\tq3\tconf\t"));
    assert_eq!(table.lines().count(), 1 + UBIQUITIN.len());
    let piped = CommandOutput::from_command(
        sandbox
            .command("predict -")
            .stdin(File::open(sandbox.path("one.fasta")).unwrap()),
    );
    assert_eq!(piped.into_stdout(), table);
    let typed = sandbox.run_ok(&format!("predict --sequence {}*", UBIQUITIN.to_lowercase()));
    assert_eq!(typed.replace("sequence_1", "ubiquitin"), table);
}

#[test]
fn invalid_record_is_reported_and_the_rest_are_predicted() {
    let sandbox = Sandbox::new();
    sandbox.write("mixed.fasta", ">first\nMKVLA\n>empty\n>last\nMKWW\n");
    let outcome = sandbox.run("predict mixed.fasta --format fasta -o out.txt");
    assert_eq!(outcome.code, Some(3));
    assert!(
        ["mixed.fasta", "3", "empty"]
            .iter()
            .all(|word| outcome.stderr.contains(word)),
        "{}",
        outcome.stderr
    );
    let written = String::from_utf8(sandbox.read("out.txt")).unwrap();
    assert_eq!(
        written
            .lines()
            .filter(|line| line.starts_with('>'))
            .collect::<Vec<_>>(),
        [">first", ">last"]
    );
}

#[test]
fn failed_run_keeps_the_existing_output() {
    let sandbox = Sandbox::new();
    sandbox.write("out/result.tsv", "earlier");
    sandbox.write("empty.fasta", "");
    sandbox.write("truncated.gz", [0x1f, 0x8b, 8, 0, 0, 0]);
    for (input, cause) in [
        ("empty.fasta", "empty"),
        ("one.fasta truncated.gz", "truncated.gz"),
        ("absent", "absent"),
        ("out/result.tsv", "also an input"),
    ] {
        sandbox
            .run(&format!("predict {input} -o out/result.tsv"))
            .assert_error(cause);
        assert_eq!(
            (sandbox.list_names("out"), sandbox.read("out/result.tsv")),
            (vec!["result.tsv".into()], b"earlier".into())
        );
    }
}

#[test]
fn output_path_selects_format_or_directory() {
    let sandbox = Sandbox::new();
    sandbox.run_ok("predict one.fasta -o page.html");
    assert!(
        sandbox
            .read("page.html")
            .to_ascii_lowercase()
            .starts_with(b"<!doctype html")
    );
    sandbox.write("odd.fasta", ">../up\nMKVLA\n>../up\nMKWW\n");
    let before = sandbox.list_names("").len();
    sandbox.run_ok("predict odd.fasta --format ss2 -o each/");
    assert_eq!(
        (
            sandbox.list_names("each").len(),
            sandbox.list_names("").len()
        ),
        (2, before + 1)
    );
}

#[test]
fn closed_pipe_exits_successfully() {
    let sandbox = Sandbox::new();
    let mut child = sandbox.command("predict train.tsv").spawn().unwrap();
    child
        .stdout
        .take()
        .unwrap()
        .read_exact(&mut [0; 10])
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn full_disk_is_an_error() {
    Sandbox::new()
        .run("predict one.fasta -o /dev/full")
        .assert_error("/dev/full");
}

#[test]
fn a_given_profile_is_used_and_must_fit() {
    let sandbox = Sandbox::new();
    let scores = vec!["-2"; 20 * UBIQUITIN.len()].join(",");
    sandbox.write(
        "profile.tsv",
        format!("id\tseq\tpssm\nubiquitin\t{UBIQUITIN}\t{scores}\n"),
    );
    let (bare, with_profile) = (
        sandbox.run_ok("predict one.fasta"),
        sandbox.run_ok("predict profile.tsv"),
    );
    assert_ne!(bare, with_profile);
    assert_eq!(sandbox.run_ok("predict profile.tsv --no-profile"), bare);
    assert_eq!(
        sandbox.run_ok("predict one.fasta --profile profile.tsv"),
        with_profile
    );
    sandbox.write(
        "thin.a3m",
        format!(">ubiquitin\n{UBIQUITIN}\n>copy\n{UBIQUITIN}\n"),
    );
    assert_eq!(sandbox.run_ok("predict one.fasta --profile thin.a3m"), bare);
    sandbox.write("both/a.tsv", sandbox.read("profile.tsv"));
    sandbox.write("both/b.fasta", sandbox.read("one.fasta"));
    assert_eq!(
        sandbox.run_ok("predict one.fasta --profile both"),
        with_profile
    );
    let other = format!(
        "predict --sequence {} --profile profile.tsv",
        UBIQUITIN.replace('Q', "W")
    );
    sandbox
        .run(&other)
        .assert_error("profile.tsv has no profile for sequence_1");
}

#[test]
fn completions_and_the_model_list_are_printed() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run_ok("completions bash").contains("--precision"));
    assert!(sandbox.run_ok("models").contains("esm-650m"));
    assert!(sandbox.run_ok("models dcrnn").contains("\"hidden\""));
}

#[test]
fn records_that_share_an_id_differ_in_every_format() {
    let sandbox = Sandbox::new();
    sandbox.write("p53.fasta", ">p53 R175H\nMEEPQ\n>p53 L344P\nMEEPW\n");
    for format in pleated::data::Format::ALL {
        sandbox.run_ok(&format!("predict p53.fasta --format {format} -o {format}/"));
        for (name, variant) in sandbox
            .list_names(format.name())
            .iter()
            .zip(["L344P", "R175H"])
        {
            let text = String::from_utf8(sandbox.read(&format!("{format}/{name}"))).unwrap();
            assert!(name.contains(variant) && text.contains(variant), "{name}");
        }
        assert_eq!(sandbox.list_names(format.name()).len(), 2);
    }
}

#[test]
fn construct_after_a_plain_record_has_its_numbering() {
    let sandbox = Sandbox::new();
    sandbox.write("mixed.fasta", ">plain\nMKV\n>p53/94-96\nSSS\n");
    let table = sandbox.run_ok("predict mixed.fasta");
    let numbers = table.lines().map(|line| line.split('\t').nth(26).unwrap());
    assert_eq!(
        numbers.collect::<Vec<_>>(),
        ["resnum", "1", "2", "3", "94", "95", "96"]
    );
    assert!(!sandbox.run_ok("predict one.fasta").contains("resnum"));
    assert!(
        sandbox
            .run_ok("predict one.fasta --resnum")
            .contains("resnum")
    );
}

#[test]
fn mutations_are_checked_and_predicted_in_f32() {
    let sandbox = Sandbox::new();
    let command = "predict one.fasta --mutations V26P,I3A+I30P";
    let table = sandbox.run_ok(command);
    assert_eq!(table, sandbox.run_ok(&format!("{command} --precision f32")));
    assert_ne!(
        table,
        sandbox.run_ok(&format!("{command} --precision int8"))
    );
    let json: serde_json::Value =
        serde_json::from_str(&sandbox.run_ok(&format!("{command} --format json"))).unwrap();
    assert_eq!(
        [0, 1, 2].map(|index| &json[index]["variant"]),
        ["wild_type", "V26P", "I3A+I30P"]
    );
    // A proline in the middle of ubiquitin's helix.
    assert!(json[1]["delta_p3"][25][0].as_f64().unwrap() < -0.02);
    sandbox
        .run("predict one.fasta --mutations A26P")
        .assert_error("residue 26 is V");
    assert_eq!(
        sandbox.run("predict one.fasta --mutations 26").code,
        Some(2)
    );
}

#[test]
fn outputs_name_the_model_and_report_unused_profiles() {
    let sandbox = Sandbox::new();
    let scores = vec!["-2"; 20 * UBIQUITIN.len()].join(",");
    sandbox.write(
        "profile.tsv",
        format!("id\tseq\tpssm\nubiquitin\t{UBIQUITIN}\t{scores}\n"),
    );
    let checksum = pleated::Model::open("dcrnn").unwrap().checksum();
    for format in ["json", "jsonl", "html", "svg", "gff3"] {
        let text = sandbox.run_ok(&format!("predict one.fasta --format {format}"));
        assert!(
            text.contains("dcrnn") && text.contains(&checksum),
            "{format}"
        );
    }
    let jsonl = sandbox.run_ok("predict profile.tsv one.fasta --format jsonl");
    let is_used: Vec<_> = jsonl
        .lines()
        .map(|line| line.contains("\"profile\":true"))
        .collect();
    assert_eq!(is_used, [true, false]);

    sandbox.run_ok(&format!(
        "{} --set training.epochs=1 --out models/mine",
        crate::support::TRAIN
    ));
    let outcome = sandbox.run("predict profile.tsv one.fasta --model models/mine --format jsonl");
    assert!(
        outcome.stderr.contains("1 profile not used"),
        "{}",
        outcome.stderr
    );
    let jsonl = outcome.into_stdout();
    assert!(jsonl.contains("\"model\":\"mine\"") && !jsonl.contains("\"profile\":true"));
}
