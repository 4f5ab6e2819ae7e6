"""The server's guards, and the decisions file that it keeps."""

import http.client
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest

import anne
from tests.auditing.commands import clusters, refuse, rows_of, succeed, write_rows
from tests.auditing.review.audits import (
    NAMES,
    TOKEN,
    app_of,
    audit_vectors,
    serving,
    true_and_given,
)

STORED = Path(__file__).parents[2] / "storage/stored/29911c2"


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    return audit_vectors(tmp_path_factory.mktemp("vectors"))


@pytest.fixture
def out(audited, here):
    return shutil.copytree(audited, here / "out")


def client_of(folder):
    client = app_of(folder).test_client()
    client.environ_base["HTTP_X_ANNE_TOKEN"] = TOKEN
    return client


def change(row, word, label=None, part="labels"):
    given = NAMES[true_and_given()[1][row]]
    return [part, str(row), {"word": word, "given": given, "label": label, "row": row + 1}]


def send(client, *changes):
    return client.post("/decisions", json={"changes": changes, "revision": None})


def finish(client, with_suggestions=False):
    reply = client.post("/finish", json={"withSuggestions": with_suggestions})
    assert reply.status_code == 200, reply.json
    return rows_of(reply.json["path"])


def test_it_answers_only_its_own_page_about_its_own_samples(out):
    with serving(out) as address:
        url = urlsplit(address)

        def status(path, method="GET", **headers):
            connection = http.client.HTTPConnection(url.hostname, url.port)
            connection.request(method, path, headers=headers)
            return connection.getresponse().status

        for path in ("/", "/ranking", "/samples/0", "/previews?rows=0&"):
            signed = path + "?" * ("?" not in path) + url.query
            assert status(signed) == status(signed, Host=f"localhost:{url.port}") == 200
            assert status(path) == status(signed + "%C3%A9") == 403
            assert status(signed, Host="other.example") == 403
            assert status(signed, Host=f"127.0.0.1.other.example:{url.port}") == 403
            assert status(signed, Origin="http://other.example") == 403
        assert status("/decisions", "POST") == status("/finish", "POST") == 403
        for path in ("samples/400", "samples/-1", "samples/..%2Fsummary.json", "summary.json"):
            assert status(f"/{path}?{url.query}") == 404
        assert status(f"/previews?rows=0,../y.csv&{url.query}") == 404


def test_bad_arguments_are_named(out):
    assert "There is no audit" in refuse("review", "nowhere")
    assert "--port must be" in refuse("review", out, "--port", 70000)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in refuse("review", out, "--port", taken.getsockname()[1])


def test_two_servers_lose_no_decision(out):
    apps = [app_of(out), app_of(out)]

    def decide(row):
        reply = (
            apps[row % 2]
            .test_client()
            .post(f"/decisions?token={TOKEN}", json={"changes": [change(row, "keep")]})
        )
        return reply.status_code

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(decide, range(24))) == {200}
    assert sorted(int(row["id"]) for row in rows_of(out / "decisions.csv")) == list(range(24))


@pytest.mark.parametrize(
    "bad",
    [change(1, "maybe"), change(1, "relabel", " "), change(1, "accept", "x", "copies"), ["labels"]],
)
def test_a_bad_change_leaves_the_file_as_it_was(out, bad):
    send(client := client_of(out), change(0, "drop"))
    before = (out / "decisions.csv").read_bytes()
    assert send(client, change(2, "keep"), bad).status_code == 422
    assert (out / "decisions.csv").read_bytes() == before


def test_a_file_that_someone_edited_keeps_its_columns_or_is_left_alone(out):
    write_rows(
        out / "decisions.csv", [["ID", "Decision", "note", "duplicate"], [5, "Keep", "hm", "drop"]]
    )
    reply = send(client := client_of(out), change(0, "drop"))
    assert [id_ for id_, _ in reply.json["decisions"]["labels"]] == ["5", "0"]
    kept = rows_of(out / "decisions.csv")[0]
    assert (kept["note"], kept["own_duplicate"], kept["duplicate"]) == ("hm", "drop", "")
    assert [at for at, row in enumerate(finish(client)) if not row["label"]] == [0]

    (out / "decisions.csv").write_text(broken := "id,decision\n5,perhaps\n")
    assert "line 2" in send(client, change(1, "keep")).json["error"]
    assert (out / "decisions.csv").read_text() == broken


def test_decisions_on_other_data_are_not_taken_over(out):
    (out / "decisions.csv").write_text("id,decision,given_label\n5,keep,moth\n")
    assert "made for other data" in refuse("review", out)


def test_a_kept_copy_is_no_answer_and_a_dropped_one_keeps_its_label_decision(audited, out):
    copies = [change(row, word, part="copies") for row, word in ((300, "drop"), (301, "keep"))]
    send(client := client_of(out), change(300, "relabel", "moth"), *copies)
    labels = audited.parent / "y.csv"
    succeed("apply", labels, out / "decisions.csv", "--drop-duplicates", "--out", "fixed.csv")
    assert [row["label"] for row in rows_of("fixed.csv")[300:303]] == ["", NAMES[1], ""]
    assert finish(client, with_suggestions=True)[301]["label"] == NAMES[0]
    send(client, ["copies", "300", None])
    assert finish(client)[300]["label"] == "moth"


def test_suggestions_overrule_no_decision_and_no_file_is_overwritten(out):
    (out / "fixed.csv").write_text("mine")
    client = client_of(out)
    assert len(finish(client)) == 400
    send(client, change(0, "keep"), change(4, "drop"))
    fixed = [row["label"] for row in finish(client, with_suggestions=True)]
    assert fixed[:12:4] == [NAMES[1], "", NAMES[0]]
    assert (out / "fixed.csv").read_text() == "mine"
    assert len(rows_of(out / "decisions.csv")) == 2


def test_data_from_memory_gets_a_new_table_with_the_audit_s_own_answers(here):
    truth, given = true_and_given()
    labels = pd.Series(given, index=np.arange(400) + 1000)
    table = pd.DataFrame(clusters(truth)[:, :4], index=labels.index)
    anne.audit(table, labels, verified={1000: 0, 1004: 1}, out="out", progress=False)
    fixed = finish(client_of(here / "out"))
    assert fixed[:5:4] == [{"id": "1000", "label": "0"}, {"id": "1004", "label": "1"}]
    assert len(rows_of("out/decisions.csv")) == 2


def test_an_audit_and_decisions_of_the_last_release_are_served(here):
    for part in ("inputs", "audits"):
        shutil.copytree(STORED / part, part)
    shutil.copy(STORED / "decisions/features.csv", "audits/features/decisions.csv")
    client = client_of(here / "audits/features")
    assert client.get("/").status_code == 200
    assert finish(client) == rows_of(STORED / "expected/applied-by-position.csv")


def test_a_long_text_is_served_whole(here):
    texts = [f"{'ball' if row % 2 else 'vote'} {row} " * 900 + "end" for row in range(20)]
    anne.audit(texts, np.arange(20) % 2, encoder="ngrams", out="out", progress=False)
    assert client_of(here / "out").get("/samples/3").json == {"text": texts[3]}
    assert texts[3] in Path("out/report.html").read_text()
