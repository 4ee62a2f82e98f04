//! Downloads from a mock of the hub on the loopback interface.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    sync::{Arc, Mutex},
    thread,
};

use sha2::{Digest, Sha256};

use crate::{
    encoder::{CONFIG, WITH_ENCODER, weights},
    encoder_cache::{PINNED_NAME, PINNED_REVISION, PREDICT, train_on_encoder},
    support::{CommandOutput, Sandbox, TRAIN, wait_until},
};

const SENT_BYTES: usize = 1000;

/// What the mock does with a request for the content of the weights.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    Status(&'static str),
    /// Closes the connection after `SENT_BYTES`.
    Truncation,
    /// Sends `SENT_BYTES`, then nothing until the client closes the connection.
    Stall,
    /// Sends the right number of wrong bytes.
    Corruption,
}

/// Like the hub, redirects a request for weights to a storage server, and advertises Xet.
struct MockHub {
    endpoint: String,
    /// Each request's line and headers, in lower case.
    requests: Arc<Mutex<Vec<String>>>,
}

impl MockHub {
    /// The last of `faults` is repeated.
    fn start(faults: &'static [Fault]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hub = Self {
            endpoint: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = hub.requests.clone();
        thread::spawn(move || {
            let mut storage_request_count = 0;
            for stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let lines: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let request = lines.join("\n").to_lowercase();
                let fault = faults[storage_request_count.min(faults.len() - 1)];
                storage_request_count += usize::from(request.starts_with("get /storage"));
                requests.lock().unwrap().push(request.clone());
                thread::spawn(move || write_response(stream, &request, fault));
            }
        });
        hub
    }

    fn create_command(&self, sandbox: &Sandbox, arguments: &str) -> Command {
        let mut command = sandbox.command(arguments);
        for name in [
            "HF_HUB_OFFLINE",
            "HF_TOKEN",
            "HF_TOKEN_PATH",
            "HF_HUB_DOWNLOAD_TIMEOUT",
        ] {
            command.env_remove(name);
        }
        command
            .env("HF_ENDPOINT", &self.endpoint)
            .env("NO_PROXY", "127.0.0.1");
        command
    }

    fn predict(&self, sandbox: &Sandbox) -> CommandOutput {
        CommandOutput::from_command(&mut self.create_command(sandbox, PREDICT))
    }

    fn count_requests(&self, text: &str) -> usize {
        let requests = self.requests.lock().unwrap();
        requests
            .iter()
            .filter(|request| request.contains(text))
            .count()
    }
}

fn write_response(mut stream: TcpStream, request: &str, fault: Fault) -> io::Result<()> {
    let mut write_head = |status: &str, headers: &str, length: usize| {
        write!(
            stream,
            "HTTP/1.1 {status}\r\nconnection: close\r\n{headers}content-length: {length}\r\n\r\n"
        )
    };
    let mut body = weights(1);
    if request.contains("/config.json") {
        write_head("200 OK", "", CONFIG.len())?;
        return stream.write_all(CONFIG.as_bytes());
    }
    if request.contains("/model.safetensors") {
        let headers = format!(
            "location: /storage\r\nx-repo-commit: latest\r\nx-xet-hash: {}\r\nx-linked-etag: \"{}\"\r\nx-linked-size: {}\r\n",
            "0".repeat(64),
            hex::encode(Sha256::digest(&body)),
            body.len()
        );
        return write_head("302 Found", &headers, 0);
    }
    let range = request
        .split_once("range: bytes=")
        .and_then(|(_, rest)| rest.split_once('-'));
    let offset = range.map_or(0, |(offset, _)| offset.parse().unwrap());
    let mut body = body.split_off(offset);
    let status = match fault {
        Fault::Status(status) => return write_head(status, "", 0),
        _ if offset > 0 => "206 Partial Content",
        _ => "200 OK",
    };
    write_head(status, "", body.len())?;
    match fault {
        Fault::Truncation | Fault::Stall => body.truncate(SENT_BYTES),
        Fault::Corruption => body[5000] ^= 1,
        _ => {}
    }
    stream.write_all(&body)?;
    if fault == Fault::Stall {
        stream.read_to_end(&mut vec![])?;
    }
    Ok(())
}

#[test]
fn failed_download_names_its_cause_and_caches_nothing() {
    let sandbox = Sandbox::new();
    let expected = train_on_encoder(&sandbox, "test/encoder");
    let cases: [(&[Fault], _, _); 3] = [
        (
            &[Fault::Status("403 Forbidden")],
            "HTTP status 403 Forbidden",
            1,
        ),
        (&[Fault::Corruption], "but the expected checksum is", 1),
        (&[Fault::Truncation], "the request for", 4),
    ];
    for (faults, cause, request_count) in cases {
        let hub = MockHub::start(faults);
        let output = hub.predict(&sandbox);
        output.assert_error("cannot get the encoder test/encoder");
        output.assert_error(cause);
        assert_eq!(hub.count_requests("/storage"), request_count, "{cause}");
        sandbox.run(PREDICT).assert_error("not in the cache");
    }
    let hub = MockHub::start(&[Fault::None]);
    assert_eq!(hub.predict(&sandbox).into_stdout(), expected);
    assert_ne!(
        hub.count_requests(&format!("range: bytes={}-", 4 * SENT_BYTES)),
        0
    );
    assert_eq!(sandbox.run_ok(PREDICT), expected);
}

#[test]
fn stalled_and_failed_requests_are_retried_at_the_pinned_revision() {
    let sandbox = Sandbox::new();
    let expected = train_on_encoder(&sandbox, PINNED_NAME);
    let hub = MockHub::start(&[
        Fault::Stall,
        Fault::Status("503 Service Unavailable"),
        Fault::None,
    ]);
    let output = CommandOutput::from_command(
        hub.create_command(&sandbox, PREDICT)
            .env("HF_HUB_DOWNLOAD_TIMEOUT", "1.5"),
    );
    for message in ["timed out after 1.5 s", "503 Service Unavailable; retrying"] {
        assert!(output.stderr.contains(message), "{}", output.stderr);
    }
    assert_eq!(output.into_stdout(), expected);
    assert_eq!(
        hub.count_requests("/resolve/"),
        hub.count_requests(PINNED_REVISION)
    );
    assert_eq!(sandbox.run_ok(PREDICT), expected);
}

#[test]
fn second_process_reports_that_it_waits_and_completes_the_download() {
    let sandbox = Sandbox::new();
    let expected = train_on_encoder(&sandbox, "test/encoder");
    let hub = MockHub::start(&[Fault::Stall, Fault::None]);
    let mut first = hub.create_command(&sandbox, PREDICT).spawn().unwrap();
    wait_until(|| hub.count_requests("/storage") == 1 || first.try_wait().unwrap().is_some());
    let mut second = hub.create_command(&sandbox, PREDICT).spawn().unwrap();
    let (mut stderr, mut message) = (BufReader::new(second.stderr.take().unwrap()), String::new());
    stderr.read_line(&mut message).unwrap();
    first.kill().unwrap();
    first.wait().unwrap();
    assert_eq!(
        second.wait_with_output().unwrap().stdout,
        expected.as_bytes()
    );
    assert!(message.contains("waiting for another process"), "{message}");
}

#[test]
fn training_verifies_the_hubs_checksum_and_sends_the_token() {
    let sandbox = Sandbox::new();
    let hub = MockHub::start(&[Fault::Corruption, Fault::None]);
    let train = format!("{TRAIN} {WITH_ENCODER} --epochs 1 --out model");
    let run = || {
        CommandOutput::from_command(hub.create_command(&sandbox, &train).env("HF_TOKEN", "mock"))
    };
    run().assert_error("but the expected checksum is");
    run().into_stdout();
    assert_eq!(
        hub.count_requests("http/1.1"),
        hub.count_requests("authorization: bearer mock")
    );
    assert_eq!(
        sandbox.read("hub/models--test--encoder/refs/main"),
        b"latest"
    );
    sandbox.run_ok(PREDICT);
}
