//! Every source of credentials that outranks a stored login, against a named account.

use super::*;

const TOKEN: &str = "sk-ant-oat01-other-0";
const PROVIDERS: [&str; 6] = ["BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD"];

type Variables = Vec<(String, String)>;

/// A project whose rule names the account `work`.
fn client() -> (Real, PathBuf) {
    let w = Real::new();
    let app = w.repo("app");
    w.onboard(&[&app]);
    write(w.store.join("accounts/work/.credentials.json"), Mock::login("work", false));
    w.config("[[project]]\npath = '~/app'\naccount = 'work'");
    (w, app)
}

/// A provider's switch, with its address at the mock and its cloud's authentication off.
fn provider(w: &Real, name: &str) -> Variables {
    let in_address = if name == "MANTLE" { "BEDROCK_MANTLE" } else { name.trim_start_matches("ANTHROPIC_") };
    vec![
        (format!("CLAUDE_CODE_USE_{name}"), "1".into()),
        (format!("CLAUDE_CODE_SKIP_{name}_AUTH"), "1".into()),
        (format!("ANTHROPIC_{in_address}_BASE_URL"), w.mock.url.clone()),
    ]
}

fn sources(w: &Real) -> Vec<Variables> {
    let profiles = w.home.join(".config/anthropic");
    write(profiles.join("configs/p.json"), r#"{"version": "1.0", "authentication": {"type": "user_oauth"}}"#);
    let login =
        json!({"version": "1.0", "type": "oauth_token", "access_token": TOKEN, "expires_at": 4_102_444_800_u64});
    write(profiles.join("credentials/p.json"), login.to_string());
    w.sh(&profiles, "chmod 600 credentials/p.json").ok();
    let gateway = [("ANTHROPIC_AUTH_TOKEN", TOKEN), ("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")];
    let federation = [
        ("ANTHROPIC_FEDERATION_RULE_ID", "fdrl_x"),
        ("ANTHROPIC_ORGANIZATION_ID", "o"),
        ("ANTHROPIC_IDENTITY_TOKEN", "t"),
    ];
    let others: [&[_]; 5] = [
        &gateway,
        &federation,
        &[("ANTHROPIC_API_KEY", "sk-ant-api03-other")],
        &[("CLAUDE_CODE_OAUTH_TOKEN", TOKEN)],
        &[("ANTHROPIC_PROFILE", "p")],
    ];
    let others =
        others.map(|source| source.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect());
    others.into_iter().chain(PROVIDERS.map(|name| provider(w, name))).collect()
}

/// Whether `auth status` says that the stored login is in use.
fn uses_login(mut command: Command) -> bool {
    let status: Value = serde_json::from_str(&command.args(["auth", "status"]).run().out).unwrap();
    status["authMethod"] == "claude.ai" && status["apiProvider"] == "firstParty"
}

#[track_caller]
fn assert_work_pays(w: &Real, app: &Path, args: &[&str], variables: &Variables) {
    let mut command = w.command(app, args.iter().chain(&["-p", "ping"]));
    command.envs(variables.clone());
    w.sent(command);
    assert!(w.mock.log().requests.drain(..).all(|request| request.sender == "work"), "{variables:?}");
}

#[test]
#[ignore = "needs Claude Code"]
fn each_variable_outranks_a_plain_login_and_none_a_named_account_whether_exported_or_in_settings() {
    let (w, app) = client();
    assert!(uses_login(w.plain(&app, &[])));
    for variables in sources(&w) {
        write(w.base.join("settings.json"), "{}");
        let mut plain = w.plain(&app, &[]);
        plain.envs(variables.clone());
        assert!(!uses_login(plain), "{variables:?} no longer outranks a login");
        assert_work_pays(&w, &app, &[], &variables);

        write(w.base.join("settings.json"), json!({"env": Value::from_iter(variables)}).to_string());
        assert_work_pays(&w, &app, &[], &Vec::new());
    }
}

#[test]
#[ignore = "needs Claude Code"]
fn nor_does_a_helper_a_header_a_projects_file_or_a_federated_profile() {
    let (w, app) = client();
    let none = Vec::new();
    assert_work_pays(
        &w,
        &app,
        &[],
        &vec![("ANTHROPIC_CUSTOM_HEADERS".into(), format!("Authorization: Bearer {TOKEN}"))],
    );
    for (file, settings) in [
        (w.base.join("settings.json"), json!({"apiKeyHelper": format!("echo {TOKEN}")})),
        (w.base.join("settings.json"), json!({"env": {"CLAUDE_SECURESTORAGE_CONFIG_DIR": w.base}})),
        (app.join(".claude/settings.local.json"), json!({"env": {"ANTHROPIC_AUTH_TOKEN": TOKEN}})),
    ] {
        write(&file, settings.to_string());
        assert_work_pays(&w, &app, &[], &none);
        assert_work_pays(&w, &app, &["--plain"], &none);
        write(&file, "{}");
    }
    edit(w.base_state(), |state| state["env"] = json!({"ANTHROPIC_AUTH_TOKEN": TOKEN}));
    assert_work_pays(&w, &app, &[], &none);
    edit(w.base_state(), |state| state["env"] = json!({}));

    let token = json!({"source": "file", "path": write(w.home.join("token"), "t")});
    let federated = json!({"type": "oidc_federation", "federation_rule_id": "fdrl_x", "identity_token": token});
    let profile = json!({"version": "1.0", "organization_id": "o", "authentication": federated});
    write(w.home.join(".config/anthropic/configs/default.json"), profile.to_string());
    assert!(!uses_login(w.plain(&app, &[])));
    assert_work_pays(&w, &app, &[], &none);
}
