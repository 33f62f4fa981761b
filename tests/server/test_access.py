"""Who may see and do what. The routes are read from the application, so a new one is covered."""

import itertools
import re

import numpy as np
import pytest

from dpcore.errors import InputError
from dpcore.server import Client
from dpcore.server.app import ROUTERS
from dpcore.server.database import Database

VALUES = {"round": "12", "team": "1", "target": "1", "kind": "MTP", "name": ["attacks"]}
DIGITS = bytes(code if code in b"0123456789" else ord(" ") for code in range(256))


def paths(method):
    """Every route with that method, filled in so that it is about team a."""
    for router in ROUTERS:
        for route in router.routes:
            if method in route.methods:
                names = re.findall(r"{(\w+)}", route.path)
                for values in itertools.product(*(VALUES[name] for name in names)):
                    yield route.path.format(**dict(zip(names, values, strict=True)))


def holds(answer, rows):
    """Whether a response lists these rows in order, as text or packed, counted from 0 or 1."""
    numbers = f" {' '.join(answer.content.translate(DIGITS).decode().split())} "
    return any(
        f" {' '.join(map(str, form))} " in numbers or form.astype("<i4").tobytes() in answer.content
        for form in (rows, rows + 1)
    )


def dump(site):
    with Database(site.folder).reading() as db:
        return list(db.iterdump())


def test_no_route_gives_p_to_anyone_but_its_team_before_the_close(site, entries, files):
    truth = entries["swap"].permutation
    # The team is careless: P is also in a spare column of its M.
    lines = zip(files["M.csv"].splitlines(), files["P.csv"].splitlines(), strict=True)
    careless = {**files, "M.csv": b"\n".join(map(b",".join, lines))}
    others = [site.api(), site.api("b"), site.api("organiser")]
    pages = [path for path in paths("GET") if not path.endswith(".svg")]

    def giving_p(visitor):
        return {path for path in pages if holds(visitor.get(path), truth)}

    for stage in range(5):
        site.go_to(stage)
        if stage in (0, 3):
            assert site.api("a").upload("/api/entry", careless).json()["accepted"]
        assert [giving_p(visitor) for visitor in others] == [set()] * 3
        assert holds(site.api("a").get("/files/1/1/P.csv"), truth)
        assert site.api("b").get("/api/teams/1").status_code == 403
    assert site.api("b").get("/files/2/1/M.csv").text == files["M.csv"].decode()
    site.go_to(5)
    assert giving_p(site.api("b")) == {"/files/1/1/P.csv", "/files/2/1/P.csv"}
    assert site.api().get("/files/2/1/P.csv").status_code == 401
    np.testing.assert_array_equal(site.organiser.permutation("a"), truth)


def test_rivals_get_an_entry_only_once_it_is_fixed(site, entries):
    site.a.submit(entries["swap"])
    with pytest.raises(InputError, match="re-identify phase"):
        site.b.download("a")
    site.go_to(3)
    site.a.submit(entries["perturb"])
    with pytest.raises(InputError, match="re-identify phase"):
        site.b.download("a")
    assert len(site.b.download("a", round=1)) == 30
    assert site.api().get("/files/1/1/T.csv").status_code == 401
    assert site.api().get("/files/T.csv").status_code == 401


def test_a_stranger_changes_nothing_and_a_team_cannot_organise(site):
    fields = {"names": "new", "method": "swap", "leaving": "0"}
    team, before = site.browser("b"), dump(site)
    for path in paths("POST"):
        assert site.api().post(path, data=fields).status_code == 401, path
        if "organiser" in path:
            assert site.api("b").post(path, data=fields).status_code == 403, path
            assert team.post(path, data={**fields, "token": team.token}).status_code in (401, 403)
    assert team.get("/organiser").status_code == 403
    assert dump(site) == before


def test_the_secret_alone_says_whose_entry_it_is(site, files):
    assert site.api("b").upload("/api/entry?team=1&id=1", files, team="1").ok
    assert (list(site.a.results("a")), list(site.b.results("b"))) == ([], [1])
    assert site.api("organiser").upload("/api/entry", files).status_code == 403


def test_forms_need_their_own_token_and_origin(site):
    fields = {"names": "new", "method": "swap", "leaving": "0"}
    organiser, team = site.browser("organiser"), site.browser("b")
    before = dump(site)
    elsewhere = [{"Origin": "http://other.invalid"}, {"Origin": "null"}]
    elsewhere += [{"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}]
    for path in paths("POST"):
        own, other = (organiser, team) if "organiser" in path else (team, organiser)
        signed = {**fields, "token": own.token, "secret": site.secrets["a"]}
        for headers in elsewhere:
            assert own.post(path, data=signed, headers=headers).status_code == 403, path
        if path.startswith("/api/"):
            assert own.post(path, data=signed).status_code == 401, "the API takes no cookie"
        elif path != "/login":
            for token in ("", "é", other.token):
                assert own.post(path, data={**fields, "token": token}).status_code == 403, path
    assert dump(site) == before
    signed = {**fields, "token": organiser.token}
    assert organiser.post("/organiser/teams", data=signed, headers={"Origin": site.address}).ok
    assert "new" in site.a.leaderboard().team.tolist()


def test_secrets_and_sessions_are_stored_hashed(site):
    answer = site.api().post("/login", data={"secret": site.secrets["a"]}, allow_redirects=False)
    assert "HttpOnly" in answer.headers["set-cookie"] and "SameSite" in answer.headers["set-cookie"]
    stored = b"".join(file.read_bytes() for file in site.folder.iterdir())
    assert b"A synthetic shop" in stored
    for secret in [*site.secrets.values(), *answer.cookies.values()]:
        assert secret.encode() not in stored and secret.replace("-", "").encode() not in stored


def test_a_secret_may_be_typed_loosely_but_not_wrongly(site):
    secret = site.secrets["a"]
    assert Client(site.address, f" {secret.upper().replace('-', ' ')}\n").name == "a"
    with pytest.raises(InputError, match="not known"):
        Client(site.address, secret[:-1])


def test_a_new_secret_and_signing_out_end_old_sessions(site):
    a, b, organiser = site.browser("a"), site.browser("b"), site.browser("organiser")
    page = organiser.post("/organiser/teams/1/secret", data={"token": organiser.token})
    assert Client(site.address, re.search(r"<code>(.+?)</code>", page.text)[1]).name == "a"
    assert a.get("/team").status_code == site.api("a").get("/team").status_code == 401
    cookies = b.cookies.get_dict()
    assert site.api().get("/team", cookies=cookies).ok
    b.post("/logout", data={"token": b.token})
    assert site.api().get("/team", cookies=cookies).status_code == 401
