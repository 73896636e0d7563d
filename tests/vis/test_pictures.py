"""Mermaid and Graphviz."""

import re
import sys
from xml.etree import ElementTree

import pytest
from matplotlib import colormaps
from matplotlib.colors import to_rgb

import treequest as tq
from support import grow
from treequest import vis
from treequest.vis.renderers.labels import printable
from treequest.visualization import visualize_tree_graphviz


def nodes_in(diagram):
    return {int(node) for node in re.findall(r'^    node(-?\d+)\["', diagram, re.M)}


def edges_in(diagram):
    found = re.findall(r"^    node(-?\d+) ([-=.]+>).* node(\d+)$", diagram, re.M)
    return {int(child): (int(parent), arrow) for parent, arrow, child in found}


def fills_in(diagram):
    return re.findall(r"fill:(#\w+)", diagram)[1:]


def texts_in(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_mermaid_draws_the_tree_and_marks_the_best_path(search, written):
    diagram = written(search, "mermaid", theme="dark")
    assert diagram.startswith("%%{init: {'theme':'dark'}}%%\ngraph TD\n")
    expected = {0: (-1, "==>"), 1: (-1, "-->"), 2: (0, "==>"), 3: (1, "-->"), 4: (2, "-->")}
    assert edges_in(diagram) == expected
    assert 'node4["ID: 4<br/>Score: 0.90<br/>a tie"]' in diagram
    assert "left out" not in diagram


@pytest.mark.parametrize("limit", [1, 2, 3, 9, 40, 300])
def test_a_large_tree_keeps_its_best_nodes_and_stays_connected(limit, written):
    state = grow(tq.StandardMCTS(), 300)
    diagram = written(state, "mermaid", max_nodes=limit)
    shown, edges = nodes_in(diagram), edges_in(diagram)
    assert limit - 10 < len(shown) <= limit
    assert set(edges) == shown - {-1} and {parent for parent, _ in edges.values()} <= shown
    assert f"{301 - len(shown)} of 300 nodes left out" in diagram
    scores = {node.expand_idx: node.score for node in state.tree.get_nodes()}
    leaves = set(edges) - {parent for parent, _ in edges.values()}
    assert all(scores[leaf] > scores[other] for leaf in leaves for other in set(scores) - shown)


def test_a_deep_path_keeps_both_ends(tree_of, written):
    chain = tree_of((index, index / 5000, index - 1) for index in range(5000))
    diagram = written(chain, "mermaid", max_nodes=8)
    assert nodes_in(diagram) == {-1, 0, *range(4994, 5000)}
    assert 'node0 -.->|"4,993 more in between"| node4994' in diagram
    assert len(nodes_in(written(chain, "mermaid"))) == 150


def test_an_edited_snapshot_may_be_in_any_order_and_lack_nodes(search, written):
    snapshot = vis.build_snapshot(search)
    snapshot.nodes = [node for node in reversed(snapshot.nodes) if node.id != 1]
    snapshot.edges[0].action = "renamed"
    diagram = written(snapshot, "mermaid")
    assert nodes_in(diagram) == {-1, 0, 2, 3, 4} and set(edges_in(diagram)) == {0, 2, 4}
    assert '|"renamed"| node0' in diagram


def test_text_stays_text_in_mermaid(awkward, tree_of, written):
    for piece in (awkward[:30].strip(), awkward[-30:].strip()):
        snapshot = vis.build_snapshot(tree_of([(piece, 0.5, -1)]))
        snapshot.edges[0].action = piece
        page = written(snapshot, "md")
        labels = re.search(r'0\.50<br/>(.*)"\]\n.*\n.*\|"(.*)"\|', page).groups()
        assert page.count("```") == 2
        for label in labels:
            assert not set(re.sub(r"#\d+;", "", label)) & set('"#$&<>\\`|[]{}')
            decoded = re.sub(r"#(\d+);", lambda match: chr(int(match[1])), label)
            assert "$$" not in decoded and "\\n" not in decoded
            assert decoded.replace("\u2060", "") == printable(" ".join(piece.split()))


def test_text_stays_text_in_an_image(awkward, dot, tree_of, written):
    snapshot = vis.build_snapshot(tree_of([(awkward, 0.5, -1)]))
    snapshot.edges[0].action = '<a>"\\'
    texts = texts_in(written(snapshot, "svg", max_label_length=200, title="<i>&lt;</i>"))
    assert printable(" ".join(awkward.split())) in texts
    assert "<i>&lt;</i>" in texts and any(text.endswith('<a>"\\') for text in texts)


def test_options_of_an_image(search, dot, written):
    assert "Score: 0.90" in written(search, "svg")
    texts = texts_in(written(search, "svg", show_scores=False, max_label_length=6, max_nodes=5))
    assert "def f(…" in texts
    assert "2 of 5 nodes left out" in texts and not any("Score" in text for text in texts)


def test_a_large_image_is_cut_down_by_default(dot, written):
    svg = written(grow(tq.MultiArmedBanditUCBAlgo(), 1000), "svg")
    assert svg.count('class="node"') == 60 and "941 of 1,000 nodes left out" in svg


@pytest.mark.parametrize(
    "name", ["viridis", "magma", "Blues", "RdBu", "PuOr", "YlGn_r", "coolwarm", "jet_r"]
)
def test_a_named_map_spans_any_scores_as_in_matplotlib(name, tree_of, written):
    tree = tree_of(("state", score, -1) for score in (-1.7e308, 0.0, 1.7e308))
    fills = fills_in(written(tree, "mermaid", color_map=name))
    for fill, share in zip(fills, (0.0, 0.5, 1.0), strict=True):
        assert to_rgb(fill) == pytest.approx(colormaps[name](share)[:3], abs=0.07)


def test_a_picture_follows_the_direction_and_tells_bunched_scores_apart(written):
    scores = iter([0.99993, None, 0.99991, 0.99992, 5.0])
    result = tq.search(
        lambda parent: ("answer", next(scores)),
        budget=5,
        algorithm=tq.MultiArmedBanditUCBAlgo(),
        direction="minimize",
        score_range=(0, 10),
    )
    diagram = written(result.search_tree, "mermaid")
    labels = re.findall("Score: (.*?)<", diagram)
    assert labels == ["0.99993", "none", "0.99991", "0.99992", "5.0000"]
    assert [node for node, (_, arrow) in edges_in(diagram).items() if arrow == "==>"] == [2]
    assert len(set(fills_in(diagram))) == 5 and fills_in(diagram)[2] == "#fde725"
    assert nodes_in(written(result.search_tree, "mermaid", max_nodes=3)) == {-1, 2, 3}


@pytest.mark.parametrize("text", ["&" * 40_000, "🌳\U000e0001" * 20_000, "line\n" * 9000], ids=len)
def test_labels_over_the_formats_limits_are_shortened(text, dot, tree_of, written):
    snapshot = vis.build_snapshot(tree_of((text, it / 200, -1) for it in range(200)))
    for edge in snapshot.edges:
        edge.action = text
    diagram = written(snapshot, "mermaid")
    assert len(diagram.encode("utf-16-le")) <= 100_000 and len(nodes_in(diagram)) == 150
    svg = written(snapshot, "svg", title=text, max_label_length=10**6, max_nodes=3)
    assert "198 of 200 nodes left out" in texts_in(svg) and svg.count("…") >= 3


def test_other_color_maps(search, written, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert written(search, "md", color_map="original") == written(search, "md")
    assert len(set(fills_in(written(search, "md", color_map="plasma_r")))) == 4
    diagram = written(search, "md", color_map=lambda score: "#0f0" if score == 0.5 else "#102030")
    assert fills_in(diagram) == ["#00ff00", *["#102030"] * 4]
    with pytest.raises(ValueError, match="matplotlib"):
        written(search, "md", color_map="terrain")


def test_the_older_function_returns_a_graph(search, dot, tmp_path):
    graph = visualize_tree_graphviz(search.tree, tmp_path / "tree", title="Run", format="svg")
    assert "0 -> 2" in graph.source
    assert "Run" in texts_in((tmp_path / "tree.svg").read_bytes())


def test_without_graphviz_the_error_says_how_to_install_it(search, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(vis.DependencyNotFoundError, match="apt install graphviz"):
        vis.render(search, tmp_path / "tree", format="pdf")
    with pytest.warns(UserWarning, match="apt install graphviz"):
        assert visualize_tree_graphviz(search.tree, tmp_path / "tree") is None
    assert not list(tmp_path.iterdir())
