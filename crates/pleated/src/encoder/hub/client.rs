//! HTTP requests to the hub or a mirror of it. Xet is never used: the hub serves every file over
//! plain HTTPS too.

use std::{env, fs, io, time::Duration};

use ureq::{
    Agent, Body, RequestBuilder,
    config::RedirectAuthHeaders,
    http::Response,
    tls::{RootCerts, TlsConfig},
    typestate::WithoutBody,
};

use super::cache::{get_hub_home, get_path_variable, is_path_segment, is_sha256};
use crate::error::DownloadError;

type Result<T> = std::result::Result<T, DownloadError>;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_TIMEOUT: Duration = Duration::from_secs(86_400);
const MAX_REDIRECTS: usize = 5;

/// What the hub states about a file.
pub(super) struct FileMetadata {
    pub commit: Option<String>,
    pub sha256: Option<String>,
    pub size: Option<u64>,
}

pub(super) struct Client {
    agent: Agent,
    endpoint: String,
    token: Option<String>,
    timeout: Duration,
}

/// An environment variable's trimmed value, unless it is empty.
fn get_variable(name: &str) -> Option<String> {
    let value = env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub(super) fn is_flag_set(name: &str) -> bool {
    get_variable(name)
        .is_some_and(|value| ["1", "ON", "YES", "TRUE"].contains(&&*value.to_uppercase()))
}

fn read_token() -> Option<String> {
    if is_flag_set("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return None;
    }
    get_variable("HF_TOKEN").or_else(|| {
        let path =
            get_path_variable("HF_TOKEN_PATH").or_else(|| Some(get_hub_home()?.join("token")))?;
        Some(fs::read_to_string(path).ok()?.trim().to_owned()).filter(|token| !token.is_empty())
    })
}

fn read_timeout() -> Result<Duration> {
    let Some(text) = get_variable("HF_HUB_DOWNLOAD_TIMEOUT") else {
        return Ok(DEFAULT_TIMEOUT);
    };
    let timeout = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let timeout = timeout.filter(|timeout| !timeout.is_zero());
    Ok(timeout
        .ok_or(DownloadError::InvalidTimeout(text))?
        .min(MAX_TIMEOUT))
}

fn get_header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// The scheme and authority of `url`.
fn get_origin(url: &str) -> &str {
    let path_start = url.match_indices('/').nth(2);
    path_start.map_or(url, |(index, _)| &url[..index])
}

impl Client {
    pub fn from_environment() -> Result<Self> {
        let timeout = read_timeout()?;
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .tls_config(
                TlsConfig::builder()
                    .root_certs(RootCerts::PlatformVerifier)
                    .build(),
            )
            .timeout_resolve(Some(timeout))
            .timeout_connect(Some(timeout))
            .timeout_per_read(Some(timeout))
            .timeout_per_write(Some(timeout))
            .user_agent(concat!("pleated/", env!("CARGO_PKG_VERSION")))
            .build();
        let endpoint = get_variable("HF_ENDPOINT").unwrap_or_else(|| DEFAULT_ENDPOINT.into());
        Ok(Self {
            agent: config.into(),
            endpoint: endpoint.trim_end_matches('/').to_owned(),
            token: read_token(),
            timeout,
        })
    }

    pub fn build_url(&self, name: &str, revision: &str, file_name: &str) -> String {
        format!("{}/{name}/resolve/{revision}/{file_name}", self.endpoint)
    }

    /// Reads the hub's headers for the file at `url`. They are on its redirect to a storage server,
    /// so a redirect is followed only if it lacks them.
    pub fn fetch_metadata(&self, url: &str) -> Result<FileMetadata> {
        let mut location = url.to_owned();
        for _ in 0..=MAX_REDIRECTS {
            let request = self.agent.head(&location).config().max_redirects(0).build();
            let response = self.send(request, &location)?;
            let (commit, is_redirect) = (
                get_header(&response, "x-repo-commit"),
                response.status().is_redirection(),
            );
            if let (None, true, Some(target)) =
                (commit, is_redirect, get_header(&response, "location"))
            {
                location = match target.starts_with('/') {
                    true => format!("{}{target}", get_origin(&location)),
                    false => target.to_owned(),
                };
                continue;
            }
            let get_field = |linked_name, name| {
                get_header(&response, linked_name)
                    .or(get_header(&response, name).filter(|_| !is_redirect))
            };
            let etag = get_field("x-linked-etag", "etag")
                .map(|etag| etag.trim_start_matches("W/").trim_matches('"'));
            return Ok(FileMetadata {
                commit: commit
                    .filter(|commit| is_path_segment(commit))
                    .map(str::to_owned),
                sha256: etag
                    .filter(|etag| is_sha256(etag))
                    .map(str::to_ascii_lowercase),
                size: get_field("x-linked-size", "content-length")
                    .and_then(|size| size.parse().ok()),
            });
        }
        Err(DownloadError::InvalidResponse {
            url: url.to_owned(),
            cause: "too many redirects",
        })
    }

    /// Requests the file at `url` from byte `offset`. Returns its body and the offset at which that
    /// starts, which is 0 if the server ignores ranges.
    pub fn fetch_body(&self, url: &str, offset: u64) -> Result<(Body, u64)> {
        let mut request = self.agent.get(url);
        if offset > 0 {
            request = request.header("range", format!("bytes={offset}-"));
        }
        let response = self.send(request, url)?;
        let is_partial = response.status() == 206;
        Ok((response.into_body(), if is_partial { offset } else { 0 }))
    }

    fn send(&self, mut request: RequestBuilder<WithoutBody>, url: &str) -> Result<Response<Body>> {
        if let Some(token) = &self.token
            && get_origin(url) == get_origin(&self.endpoint)
        {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let response = request
            .call()
            .map_err(|error| self.convert_error(url, error))?;
        let status = response.status();
        if status.is_client_error() || status.is_server_error() {
            return Err(DownloadError::Status {
                url: url.to_owned(),
                status: status.as_u16(),
                reason: status.canonical_reason().unwrap_or_default(),
            });
        }
        Ok(response)
    }

    pub fn convert_error(&self, url: &str, error: impl Into<ureq::Error>) -> DownloadError {
        let url = url.to_owned();
        match error.into() {
            ureq::Error::Timeout(_) => DownloadError::Timeout {
                url,
                seconds: self.timeout.as_secs_f64(),
            },
            ureq::Error::Io(source) => DownloadError::Transport { url, source },
            error => DownloadError::Transport {
                url,
                source: io::Error::other(error),
            },
        }
    }
}
