"""Headless Chromium, through the few commands of WebDriver that the console's tests need."""

import base64
import contextlib
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.connect import http_request
from harness.node import DIE_WITH_PARENT, Port
from harness.wait import wait_until

TAB, ENTER = "\ue004", "\ue007"

_ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
_OPTIONS = [
    "--headless",
    "--no-sandbox",  # It cannot be had as root, and only our own pages are opened.
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--hide-scrollbars",
    "--remote-debugging-pipe",  # With it, the browser ends when its driver does.
]


class Browser:
    def __init__(self, address: str, folder: Path) -> None:
        self.address, self.session = address, "/session"
        wanted = {
            "goog:chromeOptions": {"args": [*_OPTIONS, f"--user-data-dir={folder / 'profile'}"]},
            "goog:loggingPrefs": {"browser": "ALL"},
        }
        self.session += "/" + self.command("", capabilities={"alwaysMatch": wanted})["sessionId"]
        self.resize(1280, 800)

    def command(self, path: str, method: str = "POST", **fields: Any) -> Any:
        body = json.dumps(fields).encode() if method == "POST" else None
        reply = http_request(self.address, method, self.session + path, body)
        if reply.status != 200:
            raise AssertionError(f"{path}: {reply.body[:1000]!r}")
        return json.loads(reply.body)["value"]

    def _devtools(self, name: str, **parameters: Any) -> Any:
        return self.command("/goog/cdp/execute", cmd=name, params=parameters)

    def resize(self, width: int, height: int) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self._devtools("Emulation.setDeviceMetricsOverride", **size)

    def prefer(self, scheme: str) -> None:
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self._devtools("Emulation.setEmulatedMedia", features=features)

    def open(self, url: str) -> None:
        self.command("/url", url=url)

    def back(self) -> None:
        self.command("/back")

    def evaluate(self, expression: str) -> Any:
        """The driver's scripts are not under the page's policy."""
        return self.command("/execute/sync", script=f"return {expression}", args=[])

    @property
    def heading(self) -> str:
        return str(self.evaluate("document.querySelector('h1')?.textContent"))

    @property
    def text(self) -> str:
        return str(self.evaluate("document.body.innerText"))

    def click(self, link: str) -> None:
        element = self.command("/element", using="link text", value=link)[_ELEMENT]
        self.command(f"/element/{element}/click")

    def press(self, keys: str) -> None:
        strokes = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.command("/actions", actions=[{"type": "key", "id": "keys", "actions": strokes}])

    def complaints(self) -> list[str]:
        """What it has logged since the last call: refusals by the policy, and failed loads."""
        return [entry["message"] for entry in self.command("/se/log", type="browser")]

    def screenshot(self) -> bytes:
        return base64.b64decode(self.command("/screenshot", "GET"))


@contextlib.contextmanager
def running_browser(folder: Path) -> Iterator[Browser]:
    port = Port("127.0.0.1")
    command = [*DIE_WITH_PARENT, "chromedriver", f"--port={port.address.rpartition(':')[2]}"]

    def answers() -> bool:
        with contextlib.suppress(OSError):
            return http_request(port.address, "GET", "/status").status == 200
        return False

    with contextlib.ExitStack() as stack:
        stack.callback(port.release)
        log = stack.enter_context((folder / "driver.log").open("w"))
        driver = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
        stack.callback(driver.terminate)
        wait_until(answers, "chromedriver to listen")
        browser = Browser(port.address, folder)
        stack.callback(browser.command, "", "DELETE")
        yield browser
