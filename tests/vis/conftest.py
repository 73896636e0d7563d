"""Programs that the rendering tests need, and small searches to render."""

import pytest

import treequest as tq
from support import need_program
from treequest.algos.tree import Tree
from treequest.vis import render


@pytest.fixture(scope="session")
def dot():
    return need_program("dot")


@pytest.fixture(scope="module")
def tab():
    """One for many tests, since each new tab starts a process."""
    path = need_program("chromium", "chromium-browser", "google-chrome")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # Drawing by the processor is far cheaper than emulating a graphics card with it.
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        context = browser.new_context(viewport={"width": 1400, "height": 850})
        context.set_default_timeout(20_000)
        yield context.new_page()


@pytest.fixture
def visit(tab):
    """Opens an address. An error in the page's script fails the test."""
    errors = []

    def note(error):
        errors.append(error.stack)

    def open_page(address):
        tab.goto(address)
        return tab

    tab.on("pageerror", note)
    yield open_page
    tab.remove_listener("pageerror", note)
    if tab.url.startswith("http"):
        # A live page would go on asking for updates.
        tab.goto("about:blank")
    assert not errors


@pytest.fixture
def show(visit, tmp_path):
    """Renders a page and opens it."""

    def open_page(search, **options):
        render(search, tmp_path / "page", format="html", **options)
        page = visit((tmp_path / "page.html").as_uri())
        page.wait_for_function("() => painter !== null")
        return page

    return open_page


@pytest.fixture
def written(tmp_path):
    """Renders a text format, and returns the file's text."""

    def write(search, format, **options):
        render(search, tmp_path / "out", format=format, **options)
        return (tmp_path / f"out.{format}").read_bytes().decode()

    return write


@pytest.fixture
def tree_of():
    """Makes a bare tree from a `(state, score, parent)` for each node."""

    def build(nodes):
        tree = Tree.with_root_node()
        for state, score, parent in nodes:
            tree.add_node((state, score), parent, validate_score_range=False)
        return tree

    return build


@pytest.fixture
def search():
    """Root > 0 > 2 (the best) > 4, and root > 1 > 3, with one failed and one running trial."""
    algo = tq.StandardMCTS()
    state = algo.init_tree()
    state, trial = algo.ask(state, ["draft"])
    algo.tell(state, trial.trial_id, ("def f(x):\n    y = x + 1\n    return y", 0.5))
    state, trial = algo.ask(state, ["draft"])
    algo.fail(state, trial.trial_id, "timed out")
    algo.add_result(state, ("a poor needle", 0.1), action="draft")
    algo.add_result(state, ("def f(x):\n    y = x + 2\n    return y", 0.9), parent=0, action="fix")
    algo.add_result(state, ("a better Needle", 0.3), parent=1, action="fix")
    algo.add_result(state, ("a tie", 0.9), parent=2, action="fix")
    return algo.ask(state, ["draft"])[0]


@pytest.fixture(
    params=[
        "</script><script>document.title='ran'</script><!--<script>",
        '<img src=x onerror="document.title=1"> vector<int> &amp; &#65;',
        '<b>"] --> x["|`{{data}}`|</b> #quot; $$x$$ ```',
        'back\\slash \\N \\n \\" ends in \\',
        "\x00\x1b[0m\x7f\x85\u2028\ufeff\uffff \ud800 é 木 🌳",
    ],
    ids=["script", "markup", "mermaid", "backslashes", "unprintable"],
)
def awkward(request):
    """Text that some format would take for its own syntax."""
    return request.param
