"""Pointing a page's links and pictures at the book's own files."""

import base64
import hashlib
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from bs4 import BeautifulSoup

_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".svg")


def relative(target: str, page: str) -> str:
    """The address of one file of the book, as seen from another."""
    return quote(posixpath.relpath(f"/{target}", posixpath.dirname(f"/{page}")))


class Linker:
    """Rewrites pages, and adds the pictures that they need to `files`."""

    def __init__(self, root: Path, pages: Mapping[str, str], files: dict[str, bytes]) -> None:
        """`pages` gives the place in the book of each path in the workbook."""
        self.root, self.pages, self.files = root, pages, files

    def rewrite(self, html: str, source: str) -> str:
        """A link to what the book lacks becomes plain text, and such a picture its description."""
        soup, page = BeautifulSoup(html, "html.parser"), self.pages[source]
        for tag in soup.select("script, iframe, link, meta, object, embed, base"):
            tag.decompose()
        for link in soup.select("a[href]"):
            address = urlsplit(str(link["href"]))
            if address.scheme in ("http", "https", "mailto") or str(link["href"]).startswith("#"):
                continue
            path = _resolved(address.path, source)
            if target := self.pages.get(path, path if path in self.files else None):
                fragment = f"#{address.fragment}" if address.fragment else ""
                link["href"] = relative(target, page) + fragment
            else:
                link.unwrap()
        for image in soup.select("img"):
            if target := self._picture(str(image.get("src", "")), source):
                image["src"] = relative(target, page)
            else:
                image.replace_with(str(image.get("alt", "")))
        for table in soup.select("table"):
            table.wrap(soup.new_tag("div", attrs={"class": "wide"}))
        return str(soup)

    def _picture(self, address: str, source: str) -> str | None:
        path = _resolved(address, source)
        if inline := re.match(r"data:image/(png|jpeg|gif|svg)(?:\+xml)?;base64,", address):
            content, suffix = base64.b64decode(unquote(address[inline.end() :])), f".{inline[1]}"
        elif path in self.files:
            return path
        elif path.startswith("notebooks/") and path.lower().endswith(_PICTURES):
            if not (self.root / path).is_file():
                return None
            content, suffix = (self.root / path).read_bytes(), Path(path).suffix
        else:
            return None
        name = f"images/{hashlib.sha256(content).hexdigest()[:16]}{suffix}"
        self.files[name] = content
        return name


def _resolved(address: str, source: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(source), unquote(address)))
