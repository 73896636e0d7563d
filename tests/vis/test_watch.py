"""`treequest watch`, and the overview of many searches."""

import http.client
import json
import queue
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlencode, urlsplit

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

import treequest as tq
from support import Greedy, grow
from thoughts.panel import CASE, LENSES, Panel
from treequest import bench
from treequest.cli import main
from treequest.store import following
from treequest.thoughts import deliberate
from treequest.vis.server import Updates, WatchServer


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.db"


@pytest.fixture
def serve(path):
    servers = []

    def start():
        servers.append(server := WatchServer(Updates(path), theme="light"))
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        return server.url

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def get(url, target=None, **headers):
    address = urlsplit(url)
    with closing(http.client.HTTPConnection(address.netloc, timeout=20)) as connection:
        connection.request("GET", target or address.path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def ask(url, cursor):
    query = urlencode({"cursor": json.dumps(cursor)})
    return json.loads(get(url, f"{urlsplit(url).path}updates?{query}")[1])


def run(path, budget, task=None, score=0.5, **options):
    answer = tq.Outcome(f"answer to {task}", score, 0.25)
    return tq.search(lambda _: answer, budget=budget, checkpoint=path, task=task, **options)


def test_the_command_needs_its_token_and_a_loopback_name(path):
    run(path, 2, "a secret task")
    command = [sys.executable, "-m", "treequest", "watch", str(path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            [url] = re.findall(r"http://127\.0\.0\.1:\d+/[\w-]{32}/", watcher.stdout.readline())
            folder = urlsplit(url).path
            assert get(url)[0] == get(url, Host="localhost:9000")[0] == 200
            assert "a secret task" in get(url, f"{folder}updates")[1]
            for target in ["/", "/updates", f"{folder[:-2]}/updates", "/%C3%A9/", folder[:-1]]:
                assert get(url, target)[0] == 403
            for host in ["other.test", "localhost.other.test", "127.0.0.1.other.test:80", ""]:
                status, text = get(url, f"{folder}updates", Host=host)
                assert status == 403 and "secret" not in text
            assert get(url, f"{folder}../run.db")[0] == 404
            for query in ["cursor=[", "cursor=3", "search=x"]:
                assert get(url, f"{folder}updates?{query}")[0] == 400
            cursor = {**ask(url, {})["cursor"], "at": 0, "rows": 10**30}
            assert ask(url, cursor)["update"]["firstRow"] == 0
        finally:
            watcher.terminate()


def test_a_port_can_be_used_again_at_once_but_not_shared(path):
    run(path, 2)
    with WatchServer(Updates(path)) as first:
        port = first.server_address[1]
        with pytest.raises(OSError):
            WatchServer(Updates(path), port)
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=20)) as page:
            page.request("GET", urlsplit(first.url).path)
            first.handle_request()
            assert page.getresponse().read()
            first.server_close()
            with WatchServer(Updates(path), port) as second:
                assert second.server_address[1] == port


def test_only_what_is_new_is_read_and_sent(path, serve, monkeypatch):
    run(path, 50)
    url = serve()
    cursor, taken, take = ask(url, {})["cursor"], [], following.FollowedSearch.take
    monkeypatch.setattr(following.FollowedSearch, "take", lambda *it: taken.append(take(*it)))
    assert "update" not in ask(url, cursor) and not taken
    run(path, 51, score=0.75)
    columns = ask(url, cursor)["update"]["columns"]
    assert (columns["id"], columns["score"], columns["cost"]) == ([50], [0.75], [0.25])
    assert 0 < len(taken) < 6


def test_a_file_that_is_rewritten_removed_or_replaced(path, serve):
    algo = Greedy()
    tq.save(state := grow(algo, 3), path)
    url = serve()
    cursor = ask(url, {})["cursor"]
    tq.save(grow(algo, 2, state), path)
    reply = ask(url, cursor)
    assert reply["isSameSearch"] and reply["update"]["columns"]["id"] == list(range(-1, 5))
    path.unlink()
    assert "run.db" in ask(url, reply["cursor"])["error"]
    run(path, 9)
    reply = ask(url, reply["cursor"])
    assert not reply["isSameSearch"] and len(reply["update"]["columns"]["id"]) == 10


def test_results_appear_in_the_page_which_keeps_the_readers_place(path, serve, visit):
    # The new nodes cross into a second block of each column.
    start = [(f"start {it}\n" * (300 if it == 7 else 1), it / 1e4) for it in range(1997)]
    answers, begun = queue.Queue(), threading.Event()

    def generate(parent):
        begun.set()
        if isinstance(answer := answers.get(timeout=60), Exception):
            raise answer
        return answer

    options = {"budget": 4, "start": start, "checkpoint": path}
    (searching := threading.Thread(target=tq.search, args=[generate], kwargs=options)).start()
    begun.wait(60)
    page = visit(serve())
    totals, status = page.locator("#totals"), page.locator(".status:visible")
    expect(totals).to_contain_text("1 running")
    expect(status).to_have_text("running, no result yet")

    answers.put(("the first", 0.5))
    expect(page.locator("#state")).to_have_text("the first")

    page.click("#search")
    page.fill("#search", "#7")
    expect(page.locator("#node-name")).to_have_text("Node 7")
    place = "() => [byId('state').scrollTop, ...painter.pointOf(view.selected)]"
    page.evaluate("() => { byId('state').scrollTop = 500 }")
    before = page.evaluate(f"() => new Promise(requestAnimationFrame).then({place})")
    answers.put(RuntimeError("no luck"))
    answers.put(("not scored", None))
    answers.put(tq.Outcome("the best", 0.75, 1.5, notes={"feedback": "good"}))
    searching.join()
    expect(totals).to_have_text(re.compile("^2,000 nodes.*0.75.*1 unscored · 1 failed · cost 1.5$"))
    expect(status).to_contain_text("not running, last result")
    assert page.evaluate(place) == before and page.input_value("#search") == "#7"

    page.fill("#search", "")
    expect(page.locator("#state")).to_have_text("the best")
    page.click("[data-tab=feedback]")
    expect(page.locator("#state")).to_have_text("good")


@pytest.mark.parametrize("live", [False, True])
def test_the_overview_leads_to_each_search(live, path, serve, visit):
    for task, score in [("<b>sort</b>", 0.5), ("parse", 1.0), ("merge", None)]:
        run(path, 2, task, score, target_score=1.0)
    if not live:
        assert CliRunner().invoke(main, ["render", str(path)]).exit_code == 0
    page = visit(serve() if live else path.with_suffix(".html").as_uri())
    totals, tasks = page.locator("#overview-totals"), page.locator("#searches a")
    expect(totals).to_have_text(
        "3 searches, 1 solved, mean best score 0.5, counting 1 with no score as 0, "
        "5 calls, 0 failed, 2 unscored, cost 1.25"
    )
    page.click("#searches >> text=Best")
    page.click("#searches >> text=Best")
    expect(tasks).to_have_text(["parse", "<b>sort</b>", "merge"])
    for task in ["<b>sort</b>", "parse"]:
        tasks.get_by_text(task).click()
        expect(page.locator("#state")).to_have_text(f"answer to {task}")
        page.click("#back")
    if live:
        run(path, 2, "search", 0.75)
        expect(tasks).to_have_text(["parse", "search", "<b>sort</b>", "merge"])
    page.fill("#find-task", "MER")
    expect(tasks).to_have_text(["merge"])


def test_a_deliberation_is_watched_to_its_conclusion(path, serve, visit):
    concluding, released = threading.Event(), threading.Event()

    class SlowPanel(Panel):
        def json(self, prompt, schema):
            if schema.__name__ == "Conclusion":
                concluding.set()
                released.wait(60)
            return super().json(prompt, schema)

    with ThreadPoolExecutor() as thread:
        running = thread.submit(deliberate, CASE, LENSES, SlowPanel(), checkpoint=path)
        concluding.wait(60)
        page = visit(serve())
        expect(page.locator("#algorithm")).to_have_text("Deliberation")
        page.click("#list >> text=flour >> nth=0")
        reading = page.inner_text("#state")
        released.set()
        running.result()
    expect(page.locator("#lead")).to_contain_text("summary-of-heat")
    expect(page.locator("#chart")).to_be_hidden()
    assert "flour" in reading and page.inner_text("#state") == reading
    expect(page.locator("#totals")).to_contain_text("10 calls")


@pytest.mark.parametrize("live", [False, True])
def test_an_experiments_overview_leads_with_curves_and_groups_its_rows(live, path, serve, visit):
    def count_up(parent):
        level = (parent or 0) + 1
        return tq.Outcome(level, level, 0.5, metrics={"<b>private</b>": level / 10})

    def compare(budget_each):
        algorithms = {"<i>deep</i>": bench.HillClimbing(), "wide": bench.RepeatedSampling()}
        problems = dict.fromkeys(range(16), count_up)
        bench.compare(algorithms, problems=problems, budget_each=budget_each, checkpoint=path)

    compare(2 if live else 3)
    if live:
        page = visit(serve())
        expect(page.locator("#overview-run")).to_contain_text("budget_each 2")
        compare(3)
    else:
        CliRunner().invoke(main, ["render", str(path)])
        page = visit(path.with_suffix(".html").as_uri())
    expect(page.locator("#overview-run")).to_contain_text("budget_each 3 · stopped by: budget")
    private = page.locator("#standings tr").nth(3).locator("td")
    expect(private).to_have_text(["<b>private</b>", "<i>deep</i>", "0.3", "", "3", "1.5", "0.3"])
    expect(page.locator("#curve-keys span")).to_have_text(["<i>deep</i>", "wide"])

    page.select_option("#measure", "<b>private</b>")
    assert {"0.1", "0.3", "cost per problem"} < set(page.locator("#plots text").all_text_contents())
    heights = "(lines) => lines.map((line) => Array.from(line.points, (point) => point.y))"
    deep, wide, *_ = page.locator("#plots polyline").evaluate_all(heights)
    assert deep[0] > deep[1] > deep[2] and wide == deep[:1] * 3

    groups, tasks = page.locator("#searches .group"), page.locator("#searches a")
    expect(groups).to_contain_text(["<i>deep</i> (16)", "wide (16)"])
    expect(tasks).to_have_count(0)
    groups.first.click()
    tasks.get_by_text("15").click()
    expect(page.locator("#state")).to_have_text("3")


def test_the_page_follows_waiting_answers_and_a_changed_scorer(path, serve, visit):
    scores = queue.Queue()

    def score(answer):
        number = scores.get(timeout=60)
        return tq.Outcome(answer, number, 0.25, notes={"feedback": f"worth {number}"})

    def search(settings):
        score.score_settings = settings
        answers = iter(["first", "second"])
        options = {"score": score, "budget": 2, "checkpoint": path, "task": "staged"}
        tq.search(lambda parent: tq.Outcome(next(answers), None, 1), **options)

    tq.search(print, budget=0, checkpoint=path, task="staged")
    page = visit(serve())
    totals = page.locator("#totals")
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(search, "lenient")
        expect(totals).to_contain_text("1 waiting for a score · cost 1")
        assert "1 calls, 0 failed, 1 waiting for a score, cost 1" in show_command(path)
        scores.put(9)
        scores.put(8)
        running.result()
        expect(totals).to_have_text(re.compile("^2 nodes.*best 9 · cost 2.5$"))
        expect(page.locator("#facts")).to_contain_text(re.compile("Of that, scoring.*cost 0.25"))

        running = thread.submit(search, "strict")
        expect(totals).to_contain_text("2 waiting for a score")
        scores.put(1)
        expect(totals).to_contain_text("best 1 · 1 waiting for a score")
        scores.put(2)
        running.result()
    expect(totals).to_have_text(re.compile("best 2 · cost 3$"))
    expect(page.locator("#state")).to_have_text("second")
    page.click("[data-tab=feedback]")
    expect(page.locator("#state")).to_have_text("worth 2")
    rows = {line.split()[0]: line.split()[1:6] for line in show_command(path).splitlines() if line}
    assert rows["generate"] == ["2", "0", "1.5", "2", "2"]
    assert rows["(scoring)"] == ["4", "0", "-", "-", "1"]


def show_command(path):
    return CliRunner().invoke(main, ["show", str(path)]).output
