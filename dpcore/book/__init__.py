"""The workbook as a static site, which needs no network, no server and no scripts."""

from dpcore.book.build import build_book

__all__ = ["build_book"]
