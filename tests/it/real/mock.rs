//! The Messages API, logins and organisations' policies, on loopback. It poses as an HTTPS proxy and forwards
//! nothing. As with the real endpoint, a refresh token works once.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

pub const PROBE: &str = "PROBE";

pub struct Request {
    /// The account of the login, or the API key.
    pub sender: String,
    pub body: String,
}

#[derive(Default)]
pub struct Log {
    pub requests: Vec<Request>,
    /// Per account. Its valid tokens end in this number.
    pub refreshes: HashMap<String, u32>,
    pub refused: u32,
    /// Each account's managed settings. `None` is a server that is down.
    pub policies: HashMap<String, Option<Value>>,
    /// The tools, with their input, that the model calls when a prompt holds [`PROBE`].
    pub probes: Vec<(&'static str, Value)>,
}

pub struct Mock {
    pub url: String,
    pub certificate: String,
    log: Arc<Mutex<Log>>,
}

impl Mock {
    #[expect(deprecated, reason = "ring is not post-quantum, which a mock need not be, and it builds much faster")]
    pub fn start() -> Self {
        let hosts = ["api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai"];
        let identity = rcgen::generate_simple_self_signed(hosts.map(String::from)).unwrap();
        let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
        let tls = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], key);
        let tls = Arc::new(tls.unwrap());
        let log = Arc::<Mutex<Log>>::default();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            certificate: identity.cert.pem(),
            log: log.clone(),
        };
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let tls = tls.clone();
                let log = log.clone();
                std::thread::spawn(move || serve(socket, tls, &log));
            }
        });
        mock
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap()
    }

    /// The content of `.credentials.json` for an account.
    pub fn login(account: &str, expired: bool) -> String {
        let login = json!({
            "accessToken": format!("sk-ant-oat01-{account}-{}", if expired { "expired" } else { "0" }),
            "refreshToken": format!("sk-ant-ort01-{account}-0"),
            "expiresAt": if expired { 1 } else { 4_000_000_000_000_u64 },
            "scopes": ["user:inference", "user:profile"],
            "subscriptionType": "enterprise",
        });
        json!({"claudeAiOauth": login}).to_string()
    }
}

/// A prompt that makes the model call a tool.
pub fn call(tool: &str, input: Value) -> String {
    format!("CALL {tool} {input}")
}

fn serve(mut socket: TcpStream, tls: Arc<ServerConfig>, log: &Mutex<Log>) -> io::Result<()> {
    read_head(&mut BufReader::new(&socket))?;
    socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(tls).unwrap(), socket));
    loop {
        let (first, headers) = read_head(&mut stream)?;
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut body)?;
        let body = String::from_utf8_lossy(&body).into_owned();
        let (status, reply) = match first.split([' ', '?']).nth(1).unwrap_or_default() {
            "/v1/oauth/token" => refresh(&body, log),
            "/api/oauth/profile" => for_caller(&headers, log, |account, _| (200, profile(account))),
            "/api/claude_code/settings" => for_caller(&headers, log, policy),
            "/api/oauth/claude_cli/create_api_key" => for_caller(&headers, log, |account, _| {
                (200, json!({"raw_key": format!("sk-ant-api03-key-of-{account}")}))
            }),
            "/v1/messages" => message(&headers, body, log),
            path if path.ends_with("/hello") => (200, if first.starts_with("HEAD") { "" } else { "{}" }.into()),
            _ => (404, "{}".into()),
        };
        let kind = if reply.starts_with("event:") { "text/event-stream" } else { "application/json" };
        let head = format!("HTTP/1.1 {status} Mock\r\ncontent-type: {kind}\r\ncontent-length: {}\r\n\r\n", reply.len());
        stream.get_mut().write_all((head + &reply).as_bytes())?;
        stream.get_mut().flush()?;
    }
}

fn read_head(stream: &mut impl BufRead) -> io::Result<(String, HashMap<String, String>)> {
    let mut lines = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into()));
    Ok((first, lines.filter_map(header).collect()))
}

/// The account, if the token is its current one.
fn account(token: &str, log: &Log) -> Option<String> {
    let mut parts = token.rsplit('-');
    let number = parts.next()?.parse::<u32>().ok()?;
    let account = parts.next()?;
    (log.refreshes.get(account).copied().unwrap_or(0) == number).then(|| account.into())
}

fn refresh(body: &str, log: &Mutex<Log>) -> (u16, String) {
    // Long enough for clients that share no lock to overlap.
    std::thread::sleep(Duration::from_millis(500));
    let request = serde_json::from_str::<Value>(body).unwrap();
    let mut log = log.lock().unwrap();
    // The code that a browser would show is the account's name.
    let Some(account) =
        request["code"].as_str().map(String::from).or_else(|| account(request["refresh_token"].as_str()?, &log))
    else {
        log.refused += 1;
        return (400, json!({"error": "invalid_grant"}).to_string());
    };
    let number = log.refreshes.entry(account.clone()).or_default();
    *number += u32::from(request["code"].is_null());
    let [access, refresh] = ["oat", "ort"].map(|kind| format!("sk-ant-{kind}01-{account}-{number}"));
    let mut reply = profile(&account);
    let scope = if account == "console" { "org:create_api_key user:profile" } else { "user:inference user:profile" };
    (reply["access_token"], reply["refresh_token"], reply["expires_in"], reply["scope"]) =
        (access.into(), refresh.into(), 3600.into(), scope.into());
    (200, reply.to_string())
}

fn for_caller(
    headers: &HashMap<String, String>,
    log: &Mutex<Log>,
    reply: impl Fn(&str, &Log) -> (u16, Value),
) -> (u16, String) {
    let log = log.lock().unwrap();
    let caller = headers.get("authorization").and_then(|token| account(token, &log));
    let (status, body) = caller.map_or((404, json!({})), |account| reply(&account, &log));
    (status, body.to_string())
}

fn profile(account: &str) -> Value {
    let uuid = |what: &str| {
        format!(
            "{:08x}-0000-4000-8000-000000000000",
            (what.to_owned() + account).bytes().fold(0_u32, |sum, b| sum.wrapping_mul(31).wrapping_add(b.into()))
        )
    };
    let email = format!("{account}@example.invalid");
    json!({
        "account": {"uuid": uuid("account"), "email": email, "email_address": email},
        "organization": {"uuid": uuid("organization"), "name": account, "organization_type": "claude_enterprise"},
    })
}

fn policy(account: &str, log: &Log) -> (u16, Value) {
    match log.policies.get(account) {
        Some(Some(settings)) => {
            (200, json!({"uuid": account, "checksum": format!("sha256:{account}"), "settings": settings}))
        }
        Some(None) => (503, json!({})),
        None => (404, json!({})),
    }
}

fn message(headers: &HashMap<String, String>, body: String, log: &Mutex<Log>) -> (u16, String) {
    let mut log = log.lock().unwrap();
    let login = headers.get("authorization").and_then(|token| account(token, &log));
    let Some(sender) = login.or(headers.get("x-api-key").cloned()) else {
        return (
            401,
            json!({"type": "error", "error": {"type": "authentication_error", "message": "bad token"}}).to_string(),
        );
    };
    let request = serde_json::from_str::<Value>(&body).unwrap();
    let serial = log.requests.len();
    log.requests.push(Request { sender, body });

    let last = request["messages"].as_array().unwrap().iter().rfind(|message| message["role"] == "user").unwrap();
    let text =
        last["content"].as_array().and_then(|blocks| blocks.last()).map_or(&last["content"], |block| &block["text"]);
    let is_answer = last["content"].as_array().into_iter().flatten().any(|block| block["type"] == "tool_result");
    let calls = match text.as_str().and_then(|text| text.strip_prefix("CALL ")?.split_once(' ')) {
        Some((tool, input)) => vec![(tool, input.to_owned())],
        None if !is_answer && last.to_string().contains(PROBE) => {
            log.probes.iter().map(|(tool, input)| (*tool, input.to_string())).collect()
        }
        None => Vec::new(),
    };
    let tool_use = |(number, (tool, input))| {
        let block = json!({"type": "tool_use", "id": format!("toolu_{serial}_{number}"), "name": tool, "input": {}});
        (block, json!({"type": "input_json_delta", "partial_json": input}))
    };
    let mut blocks: Vec<_> = calls.into_iter().enumerate().map(tool_use).collect();
    let stop = if blocks.is_empty() { "end_turn" } else { "tool_use" };
    if blocks.is_empty() {
        blocks.push((json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": "pong"})));
    }
    let usage = json!({"input_tokens": 100, "output_tokens": 1});
    let start = json!({"id": format!("msg_{serial}"), "role": "assistant", "model": request["model"], "content": [], "usage": usage});
    let mut events = vec![("message_start", json!({"message": start}))];
    for (index, (block, delta)) in blocks.into_iter().enumerate() {
        events.push(("content_block_start", json!({"index": index, "content_block": block})));
        events.push(("content_block_delta", json!({"index": index, "delta": delta})));
        events.push(("content_block_stop", json!({"index": index})));
    }
    events.push(("message_delta", json!({"delta": {"stop_reason": stop}, "usage": usage})));
    events.push(("message_stop", json!({})));
    let event = |(kind, mut data): (&str, Value)| {
        data["type"] = json!(kind);
        format!("event: {kind}\ndata: {data}\n\n")
    };
    (200, events.into_iter().map(event).collect())
}
