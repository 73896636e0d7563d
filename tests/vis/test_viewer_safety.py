"""States are model output: they may neither run script nor reach the network."""

import socket

import pytest
from playwright.sync_api import expect

import treequest as tq
from treequest import vis

PIXEL = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"


def code_units(text):
    return list(memoryview(text.encode("utf-16", "surrogatepass")[2:]).cast("H"))


def test_text_stays_text(awkward, show, search):
    snapshot = vis.build_snapshot(search, annotations={awkward: awkward, "algorithm": awkward})
    snapshot.nodes[3].state_repr = snapshot.edges[2].action = snapshot.trials[1].error = awkward
    page = show(snapshot)
    page.click("[data-tab=trials]")
    read = "(node) => node.textContent.split('').map((unit) => unit.charCodeAt(0))"
    places = [
        "#algorithm",
        "#state",
        "#facts dd",
        "#annotations dt",
        "#annotations dd",
        "#list td:last-child >> nth=1",
    ]
    for place in places:
        assert page.locator(place).first.evaluate(read) == code_units(awkward), place
    assert page.locator("img, iframe, aside b").count() == 0


def test_a_formatter_s_html_is_shown_faithfully(show, search):
    html = f"""<style>td {{ color: rgb(1, 2, 3) }}</style><p>One</p><p>Two</p>
        <table><tr><td>cell</td></tr></table><img src="{PIXEL}">
        <svg width="30" height="20"><rect width="30" height="20"/></svg>"""
    page = show(search, state_formatter=lambda state: html)
    frame = page.frame_locator("#state iframe")
    expect(frame.locator("p")).to_have_text(["One", "Two"])
    expect(frame.locator("td")).to_have_css("color", "rgb(1, 2, 3)")
    expect(frame.locator("img")).to_have_js_property("naturalWidth", 1)
    assert frame.locator("rect").bounding_box()["width"] == 30
    assert page.inner_text("#list td.wide") == "One"


def test_where_the_formatter_raised_the_default_is_text(show, tree_of):
    with pytest.warns(UserWarning, match="state_formatter raised"):
        page = show(tree_of([("<b>x</b>", 1.0, -1), ("2", 0.5, -1)]), state_formatter=int)
    assert page.inner_text("#state") == "<b>x</b>"


@pytest.fixture
def listener():
    """A loopback port that notices any connection, even one that sends nothing."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(1)
        yield server


def test_a_formatter_s_html_neither_runs_nor_connects(show, listener):
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    html = f"""<p id="mark">inert</p><a href="{url}">link</a>
        <script>mark.textContent = "ran"; fetch("{url}")</script>
        <img src="{url}" onerror="mark.textContent = 'ran'"><img srcset="{url} 2x">
        <style>@import "{url}"; p {{ background: url({url}) }}</style>
        <link rel="preconnect" href="{url}"><link rel="stylesheet" href="{url}">
        <meta http-equiv="refresh" content="0; url={url}"><iframe src="{url}"></iframe>
        <noscript><link rel="preconnect" href="{url}"></noscript><object data="{url}"></object>
        <form action="{url}"><button>send</button></form><video src="{url}" poster="{url}"></video>
        <svg onload="mark.textContent = 'ran'"><image href="{url}"/></svg>"""
    algo = tq.ABMCTSA()
    page = show(algo.add_result(algo.init_tree(), (html, 1.0)), state_formatter=str)
    frame = page.frame_locator("#state iframe")
    frame.locator("a").click()
    frame.locator("button").click()
    with pytest.raises(TimeoutError):
        listener.accept()
    expect(frame.locator("#mark")).to_have_text("inert")

    # The same browser does connect from a page that has no guards.
    page.context.new_page().set_content(f'<img src="{url}">', wait_until="commit")
    listener.settimeout(20)
    listener.accept()[0].close()
