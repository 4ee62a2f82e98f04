use std::{
    fs,
    path::PathBuf,
    process::{Command, Stdio},
    thread::sleep,
    time::Duration,
};

use pleated::diagnostics::synthetic_proteins;
use tempfile::TempDir;

pub const UBIQUITIN: &str =
    "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG";

/// Trains a network that learns `train.tsv` in a second.
pub const TRAIN: &str = "train train.tsv --valid valid.tsv --preset small --config tiny.toml";
const TINY: &str = "
[network]
embedding = 12
convolutions = [{ widths = [3], channels = 16 }]
hidden = 8
layers = 1
dense = [20]
dropout = 0.05
[training]
epochs = 3
batch = { residues = 500 }
rate = 0.02";

/// A directory to run in, with `train.tsv`, `valid.tsv`, `tiny.toml` and `one.fasta`.
pub struct Sandbox(TempDir);

pub struct CommandOutput {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        for (name, count) in [("train.tsv", 40), ("valid.tsv", 5)] {
            let rows = synthetic_proteins(count, count as u64)
                .into_iter()
                .map(|protein| {
                    let states = protein.states().unwrap().iter().flatten();
                    let states: String = states.map(|state| state.letter()).collect();
                    format!("{}\t{}\t{states}\n", protein.id(), protein.sequence())
                });
            sandbox.write(name, "id\tseq\tq8\n".to_owned() + &rows.collect::<String>());
        }
        sandbox.write("tiny.toml", TINY);
        sandbox.write("one.fasta", format!(">ubiquitin\n{UBIQUITIN}\n"));
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn list_names(&self, directory: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(directory)).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// A command that can reach neither the hub nor the user's cache.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pleated"));
        command
            .args(arguments.split_whitespace())
            .current_dir(&self.0);
        command
            .env("HF_HOME", self.path("hub-home"))
            .env("HF_HUB_CACHE", self.path("hub"))
            .env("HF_HUB_OFFLINE", "1");
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> CommandOutput {
        CommandOutput::from_command(&mut self.command(arguments))
    }

    /// The standard output of a command that must succeed.
    pub fn run_ok(&self, arguments: &str) -> String {
        self.run(arguments).into_stdout()
    }

    /// `evaluate --json`'s Q8 on `valid.tsv`.
    pub fn evaluate_q8(&self, flags: &str) -> f64 {
        let report = self.run_ok(&format!("evaluate valid.tsv --json {flags}"));
        serde_json::from_str::<serde_json::Value>(&report).unwrap()["q8"]
            .as_f64()
            .unwrap()
    }
}

impl CommandOutput {
    pub fn from_command(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("panicked"), "{stderr}");
        Self {
            code: output.status.code(),
            stdout,
            stderr,
        }
    }

    #[track_caller]
    pub fn into_stdout(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn assert_error(&self, cause: &str) {
        assert_eq!(self.code, Some(1), "{}", self.stderr);
        assert!(self.stderr.contains(cause), "{}", self.stderr);
    }
}

pub fn wait_until(mut condition: impl FnMut() -> bool) {
    while !condition() {
        sleep(Duration::from_micros(200));
    }
}
