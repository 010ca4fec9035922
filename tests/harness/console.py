"""A visitor to the web console who has no browser: pages are fetched, and taken apart."""

import html.parser
import ssl
from collections.abc import Mapping
from urllib.parse import urlencode

from harness.connect import Reply, http_request
from harness.node import Node

LISTENER = {"http.listener": "127.0.0.1:0"}

_VOID = {"meta", "link", "img", "input"}
_INLINE = {"a", "i", "span", "strong", "code"}


class Element:
    def __init__(self, tag: str, attributes: Mapping[str, str | None]) -> None:
        self.tag, self.attributes = tag, attributes
        self.children: list[Element | str] = []

    def find(self, tag: str | None = None, kind: str | None = None) -> list["Element"]:
        """Those below it that have the tag, and `kind` among their classes."""
        found = []
        for child in self.children:
            if isinstance(child, Element):
                kinds = (child.attributes.get("class") or "").split()
                if tag in (None, child.tag) and (kind is None or kind in kinds):
                    found.append(child)
                found += child.find(tag, kind)
        return found

    @property
    def raw_text(self) -> str:
        text = "".join(each if isinstance(each, str) else each.raw_text for each in self.children)
        return text if self.tag in _INLINE else f" {text} "

    @property
    def text(self) -> str:
        return " ".join(self.raw_text.split())


class _Parser(html.parser.HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.open = [Element("document", {})]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        element = Element(tag, dict(attrs))
        self.open[-1].children.append(element)
        if tag not in _VOID:
            self.open.append(element)

    def handle_endtag(self, tag: str) -> None:
        closed = self.open.pop().tag
        if closed != tag:
            raise AssertionError(f"<{closed}> is closed by </{tag}>")

    def handle_data(self, data: str) -> None:
        self.open[-1].children.append(data)


class Page:
    """It must be UTF-8, and close every element that it opens."""

    def __init__(self, reply: Reply) -> None:
        self.status, self.headers, self.source = reply.status, reply.headers, reply.body.decode()
        parser = _Parser()
        parser.feed(self.source)
        (self.root,) = parser.open
        self.text = self.root.text

    def table(self, heading: str) -> list[dict[str, str]]:
        """The rows of the table that has this heading; none if there is no such table."""
        for table in self.root.find("table"):
            rows = [
                [cell.text for cell in row.children if isinstance(cell, Element)]
                for row in table.find("tr")
            ]
            if heading in rows[0]:
                return [dict(zip(rows[0], row, strict=False)) for row in rows[1:]]
        return []

    def column(self, heading: str) -> list[str]:
        return [row[heading] for row in self.table(heading)]

    def texts(self, kind: str) -> list[str]:
        return [element.text for element in self.root.find(kind=kind)]

    @property
    def findings(self) -> list[str]:
        return [item.text for each in self.root.find(kind="findings") for item in each.find("li")]

    def finding(self, words: str) -> str | None:
        return next((each for each in self.findings if words in each), None)

    def link(self, text: str) -> str:
        links = [link for link in self.root.find("a") if link.text == text]
        return str(links[-1].attributes["href"])


class Visitor:
    def __init__(self, node: Node, tls: ssl.SSLContext | None = None) -> None:
        self.address = f"127.0.0.1:{node.ready['http'].rpartition(':')[2]}"
        self.tls = tls
        self.headers: dict[str, str] = {}

    def request(self, method: str, target: str, body: bytes | None = None, **headers: str) -> Page:
        sent = self.headers | headers
        return Page(http_request(self.address, method, target, body, sent, self.tls))

    def get(self, path: str, /, **fields: str | int) -> Page:
        return self.request("GET", f"{path}?{urlencode(fields)}" if fields else path)

    def read(self, path: str, /, **fields: str | int) -> Page:
        """A page that must be there."""
        page = self.get(path, **fields)
        if page.status != 200:
            raise AssertionError(f"{path} has status {page.status}: {page.text}")
        return page

    def log_in(self, user: str, password: str, **fields: str) -> Page:
        form = urlencode({"user": user, "password": password, **fields})
        page = self.request("POST", "/login", form.encode())
        self.headers["Cookie"] = page.headers.get("set-cookie", "").partition(";")[0]
        return page
