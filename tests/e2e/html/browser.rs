//! Headless Chromium, driven through the DevTools protocol on a pair of pipes.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

const FLAGS: &[&str] = &[
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--disable-dev-shm-usage",
];

/// Resolves once the page has shown the view that its address names, and has drawn it.
const SETTLED: &str = "
    new Promise((resolve, reject) => {
        const frames = (count) => (count ? requestAnimationFrame(() => frames(count - 1)) : resolve());
        const poll = () => (document.querySelector('main[aria-busy=false]') ? frames(3) : setTimeout(poll, 10));
        setTimeout(() => reject(new Error('the view never appeared')), 120000);
        requestAnimationFrame(() => setTimeout(poll));
    })";

/// One tab. Any message on its console, and any request for anything but the page itself, fails the test.
pub struct Browser {
    process: Child,
    commands: ChildStdin,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    page: String,
    sent: u64,
    _profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let profile = TempDir::new().unwrap();
        // Chromium refuses to start its sandbox as root.
        let is_root = fs::metadata(profile.path()).unwrap().uid() == 0;
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "${CHROMIUM:-chromium}" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"])
            .args(FLAGS)
            .args(is_root.then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (commands, answers) = (process.stdin.take().unwrap(), BufReader::new(process.stdout.take().unwrap()));
        let mut it =
            Self { process, commands, answers, session: None, page: String::new(), sent: 0, _profile: profile };
        let target = it.send("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let session =
            it.send("Target.attachToTarget", json!({ "targetId": target, "flatten": true }))["sessionId"].take();
        it.session = Some(session);
        for domain in ["Page", "Runtime", "Log", "Network"] {
            it.send(&format!("{domain}.enable"), json!({}));
        }
        it.set_window(1280, "light");
        it
    }

    pub fn set_window(&mut self, width: u32, scheme: &str) {
        let size = json!({ "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false });
        self.send("Emulation.setDeviceMetricsOverride", size);
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        self.send("Emulation.setEmulatedMedia", features);
    }

    pub fn open(&mut self, file: &Path) {
        // A page that is open already would only move to its top.
        self.send("Page.navigate", json!({ "url": "about:blank" }));
        self.page = format!("file://{}", file.display());
        self.send("Page.navigate", json!({ "url": self.page }));
        self.settle();
    }

    /// Does as a reader who types `#view?choices` after the address.
    pub fn go(&mut self, place: &str) {
        self.act(&format!("location.hash = {}", json!(place)));
    }

    pub fn back(&mut self) {
        self.act("new Promise((resolve) => { addEventListener('hashchange', resolve); history.back(); })");
    }

    /// Clicks, with the mouse, the first visible element that matches and whose text starts with `text`.
    pub fn click(&mut self, selector: &str, text: &str) {
        let [x, y] = self.point_at(selector, text);
        self.drag([x, y], [x, y]);
    }

    /// Moves the mouse to such an element, and tells where that is.
    pub fn point_at(&mut self, selector: &str, text: &str) -> [f64; 2] {
        let (selector, text) = (json!(selector), json!(text));
        let point = self.evaluate(&format!(
            "{{ const it = [...document.querySelectorAll({selector})]
                    .find((it) => it.textContent.startsWith({text}) && it.checkVisibility());
                if (!it) throw new Error('nothing matches ' + {selector} + ' ' + {text});
                it.scrollIntoView({{ block: 'nearest' }});
                const box = it.getClientRects()[0];
                [box.x + Math.min(box.width / 2, 20), box.y + box.height / 2] }}"
        ));
        let [x, y] = serde_json::from_value(point).unwrap();
        self.send("Input.dispatchMouseEvent", json!({ "type": "mouseMoved", "x": x, "y": y }));
        [x, y]
    }

    pub fn drag(&mut self, from: [f64; 2], to: [f64; 2]) {
        for (kind, [x, y]) in [("mousePressed", from), ("mouseMoved", to), ("mouseReleased", to)] {
            self.send(
                "Input.dispatchMouseEvent",
                json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1 }),
            );
        }
        self.settle();
    }

    /// Presses keys, each a character or a name such as `Enter`.
    pub fn press(&mut self, keys: &[&str]) {
        for &key in keys {
            let text = if key == "Enter" {
                "\r"
            } else if key.len() == 1 {
                key
            } else {
                ""
            };
            self.send("Input.dispatchKeyEvent", json!({ "type": "keyDown", "key": key, "text": text }));
            self.send("Input.dispatchKeyEvent", json!({ "type": "keyUp", "key": key }));
            self.settle();
        }
    }

    /// Types into the view's search field.
    pub fn search(&mut self, text: &str) {
        self.press(&["/"]);
        self.send("Input.insertText", json!({ "text": text }));
        self.settle();
    }

    /// Picks an entry of a menu. Its list is not part of the page, so the mouse cannot.
    pub fn choose(&mut self, menu: &str, words: &str) {
        let (menu, words) = (json!(menu), json!(words));
        self.act(&format!(
            "{{ const menu = document.querySelector({menu});
                [...menu.options].find((it) => it.text === {words}).selected = true;
                menu.dispatchEvent(new Event('change')) }}"
        ));
    }

    /// The text of each element that matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let script = format!("[...document.querySelectorAll({})].map((it) => it.textContent)", json!(selector));
        serde_json::from_value(self.evaluate(&script)).unwrap()
    }

    pub fn text(&mut self, selector: &str) -> String {
        self.texts(selector).join("\n")
    }

    /// For each element that matches, the texts of its children.
    pub fn rows(&mut self, selector: &str) -> Vec<Vec<String>> {
        let rows = format!("[...document.querySelectorAll({})]", json!(selector));
        serde_json::from_value(
            self.evaluate(&format!("{rows}.map((it) => [...it.children].map((it) => it.textContent))")),
        )
        .unwrap()
    }

    /// The data of each series of the view's chart with this index.
    pub fn series(&mut self, chart: usize) -> Vec<Value> {
        let datasets = format!("Chart.getChart(document.querySelectorAll('canvas')[{chart}]).data.datasets");
        serde_json::from_value(
            self.evaluate(&format!("{datasets}.map((it) => ({{ label: it.label, data: it.data }}))")),
        )
        .unwrap()
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        let options = json!({ "expression": script, "awaitPromise": true, "returnByValue": true });
        let mut answer = self.send("Runtime.evaluate", options);
        assert!(answer["exceptionDetails"].is_null(), "{script}: {}", answer["exceptionDetails"]);
        answer["result"]["value"].take()
    }

    fn act(&mut self, script: &str) {
        self.evaluate(script);
        self.settle();
    }

    fn settle(&mut self) {
        self.evaluate(SETTLED);
    }

    fn send(&mut self, method: &str, params: Value) -> Value {
        self.sent += 1;
        let mut command = json!({ "id": self.sent, "method": method, "params": params });
        if let Some(session) = &self.session {
            command["sessionId"] = session.clone();
        }
        self.commands.write_all(format!("{command}\0").as_bytes()).expect("chromium is on PATH");
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            let mut message: Value =
                serde_json::from_slice(bytes.strip_suffix(&[0]).expect("chromium is running")).unwrap();
            if message["id"] == self.sent {
                assert!(message["error"].is_null(), "{method}: {}", message["error"]);
                return message["result"].take();
            }
            self.check(&message);
        }
    }

    fn check(&self, event: &Value) {
        match event["method"].as_str().unwrap_or_default() {
            "Runtime.exceptionThrown"
            | "Runtime.consoleAPICalled"
            | "Log.entryAdded"
            | "Page.javascriptDialogOpening" => {
                panic!("the page complained: {:.2000}", event["params"].to_string())
            }
            "Network.requestWillBeSent" => {
                let url = event["params"]["request"]["url"].as_str().unwrap();
                assert!(url.starts_with("data:") || url == self.page, "the page asked for {url}");
            }
            _ => {}
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Unlike a signal, this ends its child processes too before their folder is removed.
        let _ = self.commands.write_all(b"{\"id\": 0, \"method\": \"Browser.close\"}\0");
        let _ = std::io::copy(&mut self.answers, &mut std::io::sink());
        let _ = self.process.wait();
    }
}
