"""The classroom contest site, and its Python client.

`Client` and `Organiser` work with a plain install. Hosting a site, as `practice` does, needs the
`server` extra.
"""

from dpcore.server.client import Client, Organiser
from dpcore.server.hosting import practice

__all__ = ["Client", "Organiser", "practice"]
