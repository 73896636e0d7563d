"""The page, in a browser. What is on the canvas is read from the viewer's own variables."""

import difflib
import random
import re

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

import treequest as tq
from support import grow
from treequest import vis
from treequest.calls.usage import Usage, report_usage
from treequest.cli import main


def drawn(page):
    page.evaluate("() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    return page


def shown(page):
    return drawn(page).evaluate("() => Array.from(layout.rows, (row) => ids[row])")


def position(page, node):
    """Where a node is drawn, in the window."""
    x, y = drawn(page).evaluate("(id) => painter.pointOf(ids.indexOf(id))", node)
    box = page.locator("#tree").bounding_box()
    assert 0 < x < box["width"] and 0 < y < box["height"]
    return box["x"] + x, box["y"] + y


def color_at(page, x, y):
    read = """([x, y]) => {
        const { left, top } = camera.canvas.getBoundingClientRect();
        return [...camera.canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data];
    }"""
    return "#" + bytes(page.evaluate(read, [x, y])[:3]).hex()


def expect_selected(page, name):
    expect(page.locator("#node-name")).to_have_text(name)


def table(page):
    return [line.split("\t") for line in page.locator("#list tr").all_inner_texts()[1:]]


def test_it_opens_on_the_answer(show, search):
    page = show(search, annotations={"conclusion": "First.\n  Second."})
    expect_selected(page, "Node 2")
    assert page.inner_text("#state") == search.tree.best().state
    assert page.locator("#path button").all_inner_texts() == ["Root", "#0", "#2"]
    assert page.inner_text("#totals") == "5 nodes · depth 3 · best 0.900 · 1 running · 1 failed"
    assert page.inner_text("#annotations dd") == "First.\n  Second."
    assert "Visits\n2" in page.inner_text("#facts")
    (x, y), (other_x, other_y) = position(page, 2), position(page, 3)
    assert color_at(page, x - 29, y) == "#d55e00" != color_at(page, other_x - 29, other_y)


def test_bunched_scores_get_their_own_colours_digits_and_scale(show, tree_of):
    scores = [0.0, 0.4, *(0.9990 + step / 1e5 for step in range(30)), *[0.0] * 30]
    page = show(tree_of(("answer", score, -1) for score in scores))
    assert [line[0] for line in table(page)[:3]] == ["0.99929", "0.99928", "0.99927"]
    colors = page.evaluate("() => Array.from(ranking.subarray(0, 10), colorOf)")
    assert len(set(colors)) == 10 and colors[0] == "#fde725"
    assert page.evaluate("() => chart.low") > 0.999
    page.click("#chart-zoom")
    assert page.evaluate("() => chart.low") == 0


def test_the_chart_leaves_out_a_quick_climb_to_where_most_scores_are(show, tree_of):
    scores = [0.0, 0.3, 0.6, 0.8, 0.9, *(0.999 - step / 1e4 for step in range(60))]
    page = show(tree_of(("answer", score, -1) for score in scores))
    assert 0.993 < page.evaluate("() => chart.low") < 0.995


def test_large_scores_and_an_actions_mean_keep_their_digits(show, tree_of):
    page = show(tree_of(("answer", 1_700_000_000 + step, -1) for step in (1, 3, 5)))
    assert [line[0] for line in table(page)] == ["1700000005", "1700000003", "1700000001"]
    page = show(tree_of(("answer", score, -1) for score in (0.99991, 0.99993, 0.99995)))
    page.click("[data-tab=actions]")
    assert table(page)[0][2:4] == ["0.99993", "0.99995"]


def painted_texts(page):
    return drawn(page).evaluate("""() => {
        const texts = [];
        painter.context.fillText = (text) => texts.push(text);
        painter.paint();
        return texts;
    }""")


@pytest.mark.parametrize(("hidden", "mark"), [(12, "+12"), (888, "+888"), (3000, "+3k")])
def test_a_deep_tree_has_room_to_count_hidden_children(hidden, mark, show, tree_of):
    chain = [("step", float(it), it - 1) for it in range(40)]
    page = show(tree_of([*chain, ("a tie", 39.0, 39), *[("poor", -1.0, 39)] * hidden]))
    expect_selected(page, "Node 39")
    assert mark in painted_texts(page)


def test_a_minimised_search_with_costs_records_and_an_unscored_answer(show, tmp_path):
    outcomes = iter([(184, 0.5), (None, 0.25), ("raise", 2.0), (96, 1.0), (120, 0.25)])

    def generate(parent):
        score, cost = next(outcomes)
        if score == "raise":
            error = RuntimeError("too long")
            error.cost = cost
            raise error
        report_usage(Usage(1, 1200, 34, cost))
        notes = {"prompt": "Be <b>quick</b>.", "feedback": f"took {score}", "reply": "Sure"}
        return tq.Outcome(f"ran in {score}", score, metrics={"hidden": 0.25}, notes=notes)

    result = tq.search(generate, budget=5, direction="minimize", start=[("given", 100)])
    page = show(result.search_tree)
    totals = page.inner_text("#totals").split(" · ")
    assert totals[2:] == ["lowest 96", "1 unscored", "1 failed", "cost 4"]
    assert [line[0] for line in table(page)] == ["96", "100", "120", "184", "none"]
    assert page.inner_text("#node-rank") == "the best of 5 · call 4"
    facts = page.inner_text("#facts")
    assert "1, of 3.75 spent by then" in facts and "1,200 in, 34 out" in facts
    assert "hidden\n0.25" in facts
    for tab, text in [("feedback", "took 96"), ("prompt", "Be <b>quick</b>.")]:
        page.click(f"[data-tab={tab}]")
        assert page.inner_text("#state") == text

    page.click("#by-cost")
    x, y = drawn(page).evaluate("() => [chart.xOf(0.75), chart.yOf(NaN)]")
    page.click("#chart", position={"x": x, "y": y})
    assert page.inner_text("#node-rank") == "not scored · call 2"
    page.click("[data-tab=actions]")
    assert table(page)[0][1:] == ["5", "133", "96", "1", "1", "4"]

    for options in [{"include_notes": False}, {"include_fields": ["id"]}]:
        vis.render(result.search_tree, tmp_path / "quiet", format="html", **options)
        assert "took 96" not in (tmp_path / "quiet.html").read_text("utf-8")


def test_a_workflow_leads_with_its_text_and_its_answer(show, search):
    snapshot = vis.build_snapshot(search)
    snapshot.presentation = vis.Presentation("Deliberation", "It was <the> cache.", chart=False)
    snapshot.answers = [3]
    page = show(snapshot)
    assert (page.inner_text("h1:visible"), page.inner_text("#lead")) == (
        "Deliberation",
        "It was <the> cache.",
    )
    expect_selected(page, "Node 3")
    expect(page.locator("#chart")).to_be_hidden()
    page.keyboard.press("n")
    assert page.inner_text("#node-rank") == "a partial state"


def test_the_diff_and_the_copy_button(show, search):
    page = show(search)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.click("#copy")
    expect(page.locator("#copy")).to_have_text("Copied")
    assert page.evaluate("() => navigator.clipboard.readText()") == search.tree.best().state
    page.click("[data-tab=diff]")
    parts = [".removed", ".added", "del", "ins"]
    changes = [page.inner_text(f"#state {part}") for part in parts]
    assert changes == ["    y = x + 1", "    y = x + 2", "1", "2"]
    assert page.locator("#state .same").count() == 2


def test_a_patch_is_shown_against_the_original_and_against_its_parent(show, tree_of):
    original = [f"line {number}" for number in range(40)]

    def patch(**files):
        parts = []
        for name, changes in files.items():
            lines = [changes.get(number, line) for number, line in enumerate(original)]
            parts.append(f"diff --git a/{name} b/{name}")
            parts += difflib.unified_diff(original, "\n".join(lines).split("\n"), lineterm="")
        return "\n".join(parts) + "\n"

    parent = patch(kept={5: "-- five"}, edited={2: "two", 20: "twenty", 22: "line 22\nmore"})
    child = patch(kept={5: "-- five"}, edited={20: "twenty!", 22: "line 22\nmore", 39: "<last>"})
    page = show(tree_of([("", 0.0, -1), (parent, 1.0, 0), (child, 2.0, 1)]))

    def changes():
        return [
            page.locator(f"#state {it}").all_inner_texts() for it in ("h3", ".removed", ".added")
        ]

    assert changes() == [
        ["kept", "edited"],
        ["line 5", "line 20", "line 39"],
        ["-- five", "twenty!", "more", "<last>"],
    ]
    page.click("[data-tab=diff]")
    assert changes() == [["edited"], ["two", "twenty", "line 39"], ["line 2", "twenty!", "<last>"]]
    assert table(page)[0][3] == "+twenty!"


def test_a_diff_rebuilds_both_sides_with_the_fewest_changes(show, search):
    pairs = [("abcabba", "cbabac"), ("", "ab"), ("aaa", "aa"), ("abxcd", "abyycd"), ("ab", "cd")]
    runs = show(search).evaluate("(all) => all.map(([a, b]) => compare([...a], [...b]))", pairs)

    def joined(runs, *kinds):
        return "".join("".join(run["items"]) for run in runs if run["kind"] in kinds)

    assert [(joined(it, "same", "removed"), joined(it, "same", "added")) for it in runs] == pairs
    assert [len(joined(it, "same")) for it in runs] == [4, 0, 2, 4, 0]


def test_the_tables(show, search):
    page = show(search)
    assert [line[1] for line in table(page)] == ["#2", "#4", "#0", "#3", "#1"]
    page.click("#list >> text=#0")
    expect_selected(page, "Node 0")
    assert "Took" in page.inner_text("#facts")
    page.click("[data-tab=actions]")
    assert table(page) == [
        ["fix", "3", "0.700", "0.900", "0"],
        ["draft", "4", "0.300", "0.500", "1"],
    ]
    page.click("[data-tab=trials]")
    assert table(page) == [
        ["running", "Root", "draft", ""],
        ["failed", "Root", "draft", "timed out"],
    ]


def test_the_pointer(show, search):
    page = show(search)
    x, y = position(page, 3)
    page.mouse.click(x, y)
    expect_selected(page, "Node 3")
    expect(page.locator("#tooltip")).to_contain_text("a better Needle")
    page.mouse.down()
    page.mouse.move(x + 40, y - 30)
    page.mouse.up()
    assert position(page, 3) == pytest.approx((x + 40, y - 30), abs=1)
    page.mouse.wheel(0, 200)
    page.wait_for_function("() => camera.zoom < 1")
    assert position(page, 3) == pytest.approx((x + 40, y - 30), abs=1)
    page.click("#fit")
    assert position(page, 3) == (x, y)
    page.mouse.dblclick(*position(page, 0))
    assert shown(page) == [-1, 0, 1, 3]

    # The failed call counts, so node 4 is the sixth. Choosing it opens its collapsed ancestor.
    x, y = page.evaluate("() => [chart.xOf(6), chart.yOf(0.9)]")
    page.click("#chart", position={"x": x, "y": y})
    expect_selected(page, "Node 4")
    assert shown(page) == [-1, 0, 1, 2, 3, 4]


def test_the_keyboard(show, search):
    page = show(search)
    walk = [("ArrowLeft", 0), ("ArrowDown", 1), ("ArrowRight", 3), ("b", 2), ("n", 4), ("o", 4)]
    for key, node in [*walk, ("ArrowUp", 2), ("ArrowUp", 0), ("ArrowRight", 1)]:
        page.keyboard.press(key)
        expect_selected(page, f"Node {node}")
    (x, y), (child_x, child_y) = position(page, 1), position(page, 3)
    assert x == child_x and y < child_y
    page.keyboard.press("c")
    assert 3 not in shown(page)


def test_search_and_filters(show, search):
    page = show(search)

    def matches(field, text):
        page.fill(field, text)
        return [line[1] for line in table(drawn(page))]

    assert matches("#search", "needle") == ["#3", "#1"]
    expect(page.locator("#state mark")).to_have_text("Needle")
    assert matches("#max-depth", "1") == ["#1"]
    assert matches("#search", "f(x") == ["#0"]
    assert matches("#min-score", "0.6") == []
    assert matches("#max-depth", "") == ["#2"]
    assert matches("#search", "#4") == ["#4"]


def test_the_timeline(show, search):
    page = show(search)
    page.fill("#time", "2")
    expect_selected(page, "Node 0")
    assert shown(page) == [-1, 0, 1] and page.inner_text("#moment") == "3 / 6"
    page.click("#play")
    expect(page.locator("#moment")).to_have_text("6 / 6")
    expect(page.locator("#play")).to_have_text("Play")
    expect_selected(page, "Node 2")


def test_the_side_panel_can_be_widened(show, search):
    page = show(search)
    page.hover("#grip")
    page.mouse.down()
    page.mouse.move(700, 400)
    page.mouse.up()
    assert page.locator("aside").bounding_box()["x"] == 700
    assert position(page, 4)[0] < 700


def test_themes_and_a_color_function(show, search):
    page = show(search, theme="dark", color_map=lambda score: "#123456" if score == 0.3 else "#fff")
    x, y = position(page, 3)
    assert color_at(page, x - 17, y) == "#123456"
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 24, 31)")
    page.click("#theme")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


@pytest.mark.parametrize("shape", ["wide", "deep"])
def test_a_large_tree_opens_legibly_and_zooms_in_from_all(shape, show, tree_of):
    size = 5000
    parent_of = (lambda index: -1) if shape == "wide" else (lambda index: index - 1)
    page = show(tree_of((f"state {it}", it - 2500.0, parent_of(it)) for it in range(size)))
    assert page.inner_text("#state") == "state 4999"
    before = shown(page)
    assert page.evaluate("() => painter.pills") and 5 < len(before) < 40
    position(page, size - 1)

    # The root's "+N", or the label on the bridge over a chain.
    target = page.evaluate("() => painter.targets[0]")
    page.click("#tree", position={"x": target["x"] + 8, "y": target["y"] + 8})
    assert len(shown(page)) == len(before) + 10

    page.keyboard.press("a")
    assert len(shown(page)) == size + 1 and page.evaluate("() => painter.bands")
    for _ in range(16):
        page.keyboard.press("+")
    position(page, size - 1)
    assert page.evaluate("() => painter.pills")


def test_no_two_nodes_share_a_place(show):
    page = show(grow(tq.ABMCTSA(seed=1), 400))
    places = "() => new Set(Array.from(layout.rows, (row) => `${painter.pointOf(row)}`)).size"
    assert len(shown(page)) == page.evaluate(places) < 401
    page.keyboard.press("a")
    assert len(shown(page)) == page.evaluate(places) == 401


@pytest.mark.parametrize(
    "empty", [tq.ABMCTSA().init_tree(), vis.VisualizationSnapshot([], [], [], {})]
)
def test_an_empty_search_survives_every_key(empty, show):
    page = show(empty)
    for key in page.evaluate("() => Object.keys(KEYS).filter((key) => key !== '/')"):
        page.keyboard.press(key)
    assert drawn(page).inner_text("#list") == "No nodes yet."


def test_what_is_excluded_is_not_in_the_file(show, search, tmp_path):
    snapshot = vis.build_snapshot(search, annotations={"key": "hush"})
    snapshot.nodes[3].annotations["review"] = "approved"
    facts = show(snapshot).inner_text("#facts")
    assert "review\napproved" in facts and "Visits\n2" in facts
    page = show(snapshot, include_fields=["id", "score"], include_annotations=False)
    expect_selected(page, "Node 2")
    text = (tmp_path / "page.html").read_text("utf-8")
    assert not [word for word in ("hush", "approved", "Needle", "Visits") if word in text]


def test_the_page_and_the_commands_go_by_estimates(show, tmp_path):
    rng, path = random.Random(0), tmp_path / "run.db"

    def measure(quality):
        return quality + rng.gauss(0, 0.3)

    first = iter([(0.0, 2.5)])

    def generate(parent):
        return next(first, (quality := rng.random(), measure(quality)))

    result = tq.search(generate, budget=150, rescore=measure, checkpoint=path, seed=0)
    best, luckiest = result.best_node, max(result.tree.get_nodes(), key=lambda it: it.score)
    assert best is not luckiest
    page = show(result.search_tree)
    expect_selected(page, f"Node {best.expand_idx}")
    times = f"{best.measurements}x"
    assert f"± {best.error:.2g}" in page.inner_text("#facts") and times in page.inner_text("#facts")
    assert f"↻{best.measurements}" in painted_texts(page)
    line = f"1. score {best.estimate:.6g} +/- {best.error:.2g} (measured again {times}, "
    line += f"node {best.expand_idx},"
    assert line in CliRunner().invoke(main, ["show", str(path)]).output
    CliRunner().invoke(main, ["render", str(path), "-f", "md"])
    assert re.search(
        f"ID: {best.expand_idx}<br/>Score: [^<]*{times}", path.with_suffix(".md").read_text("utf-8")
    )


def test_the_page_and_show_give_a_nodes_examples_and_the_holdout(show, tmp_path):
    result = tq.search(
        lambda parent: "124",
        score=lambda digits, example: float(str(example) in digits),
        examples=range(5),
        holdout=[1, 7],
        start=[("02", None)],
        budget=1,
        checkpoint=tmp_path / "run.db",
    )
    holdout = "0.5 on 2 held-out examples, against 0 for the start"
    page = show(result.search_tree)
    expect(page.locator("#facts")).to_contain_text("won 2 and lost 1 of 5 shared examples")
    expect(page.locator("#facts")).to_contain_text("Won#1: 1, #4: 1Lost#0: 0")
    expect(page.locator("#annotation-list")).to_contain_text(holdout)
    printed = CliRunner().invoke(main, ["show", str(tmp_path / "run.db")]).output
    assert f"Holdout: {holdout}" in printed
    assert "1. score 0.6 +/- 0 (on 5 of 5 examples" in printed
