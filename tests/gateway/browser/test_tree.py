import pytest
from playwright.sync_api import expect

from livebeam.v1.decoding_pb2 import FATE_DROPPED, FATE_FINISHED, FATE_KEPT
from tests.gateway.bridges import running_bridge
from tests.gateway.browser.actions import record_requests, translate
from tests.servers import running_server

TRAIN = "We missed the last train and walked home in the rain."
BOXES = """(boxes) => boxes.map((box) => {
  const [frame, token, sum] = [...box.querySelectorAll("rect, text")].map((part) => part.getBBox());
  return token.x + token.width <= sum.x && sum.x + sum.width <= frame.x + frame.width;
})"""


def grow(page, text, width):
    page.locator("#width").fill(str(width))
    page.locator("#tree-source").evaluate("(input, text) => { input.value = text }", text)
    page.get_by_role("link", name="Beam tree").click()
    expect(page.locator("#greedy-answer")).to_contain_text("score")
    expect(page.locator("#play")).to_have_text("Play")


def figure(value, digits):
    return f"{value:.{digits}f}".replace("-", "−")


def test_the_tree_shows_the_servers_trace(page, client):
    grow(page, TRAIN, 4)
    with client.stream(TRAIN, target_language="de", beam_width=4, detail="trace") as stream:
        updates = list(stream)
    candidates = [each for update in updates for step in update.trace for each in step.candidates]
    best = updates[-1].result.hypotheses[0]
    greedy = client.translate(TRAIN, target_language="de", beam_width=1).text

    for name, fate in [("kept", FATE_KEPT), ("dropped", FATE_DROPPED), ("finished", FATE_FINISHED)]:
        sums = [figure(each.log_probability, 2) for each in candidates if each.fate == fate]
        assert sums
        assert sorted(page.locator(f".node.{name} .sum").all_text_contents()) == sorted(sums)
    expect(page.locator(".node.winner")).to_have_count(len(best.tokens))
    expect(page.locator(".node.winner title").last).to_have_text(best.text)
    expect(page.locator("#finished .winner td")).to_contain_text(
        [best.text, str(len(best.tokens)), figure(best.log_probability, 2), figure(best.score, 3)]
    )
    assert greedy != best.text
    expect(page.locator(".answers .text")).to_have_text([best.text, greedy])


def test_the_tree_keeps_to_a_list_of_choices(page):
    choices = ["Das Auto ist rot.", "Das Haus ist klein.", "Das Haus", "Ein Hund bellt."]
    grow(page, "The house is small.", 4)
    page.get_by_text("Choices").click()
    page.get_by_label("Choices").fill("\n\n".join(choices))
    page.get_by_role("button", name="Search").click()
    expect(page.locator("#finished")).to_contain_text(choices[3])
    expect(page.locator(".node.winner title").last).to_have_text(choices[1])
    expect(page.locator("#finished button")).to_have_count(4)
    assert sorted(page.locator("#finished button").all_text_contents()) == sorted(choices)

    page.reload()
    expect(page.locator("#tree-list summary")).to_have_text("Choices · 4 lines")
    page.get_by_text("Choices").click()
    page.get_by_label("Choices").fill("Haus " * 300)
    page.get_by_role("button", name="Search").click()
    expect(page.locator("#tree-list + #notice")).to_contain_text("Haus …' has 301 tokens")


def test_the_slider_replays_and_a_branch_can_be_traced(page):
    grow(page, "The house is small.", 3)
    page.get_by_label("Step", exact=True).fill("2")
    expect(page.locator(".column:visible")).to_have_count(2)

    runner_up = page.locator("#finished button").nth(1)
    runner_up.click()
    expect(page.locator(".node.selected title").last).to_have_text(runner_up.text_content())
    expect(page.locator(".node.selected").last).to_be_visible()

    page.get_by_label("Dropped branches").uncheck()
    expect(page.locator(".node.dropped")).to_have_count(0)
    expect(page.locator(".node.kept").first).to_be_visible()


def test_labels_fit_at_width_10_and_60_steps(page):
    text = (
        "When the storm finally reached the coast late on Sunday evening, the old bridge was "
        "closed, the last ferry had already left the harbour, and hundreds of tired travellers had "
        "to spend the night in a school, where volunteers brought them blankets, soup and hot tea."
    )
    grow(page, text, 10)
    assert page.locator(".column:not(.later)").count() >= 60
    assert all(page.locator(".node").evaluate_all(BOXES))
    expect(page.locator(".node.winner").last).to_be_attached()
    expect(page.locator(".column").last).to_be_in_viewport()


def test_the_penalty_is_in_view_with_a_ranking_whose_digits_show_its_order(page):
    page.set_viewport_size({"width": 360, "height": 640})
    grow(page, TRAIN, 12)
    page.locator("#finished tr").last.scroll_into_view_if_needed()
    expect(page.locator("#penalty")).to_be_in_viewport()
    page.locator("#finished tr").first.evaluate("row => row.scrollIntoView({ block: 'center' })")
    page.locator("#penalty").fill("2")
    expect(page.locator("#tree")).not_to_have_class("outdated")
    expect(page.locator("#penalty")).to_be_in_viewport()
    expect(page.locator("#finished tr").first).to_be_in_viewport()
    cells = page.locator("#finished td:last-child").all_text_contents()
    scores = [float(cell.partition("#")[0].replace("−", "-")) for cell in cells]
    assert scores == sorted(set(scores), reverse=True)

    page.locator("#canvas").evaluate("canvas => { canvas.scrollLeft = 0 }")
    page.locator("#finished button").last.click()
    expect(page.locator(".node.selected rect").last).to_be_in_viewport(ratio=0.9)


def test_samples_are_drawn_as_a_tree_and_the_penalty_ranks_the_same_ones(page, client):
    grow(page, TRAIN, 4)
    requests = record_requests(page)
    page.locator("#temperature").fill("1.5")
    expect(page.locator("#beam-answer")).to_contain_text("4 samples")
    expect(page.locator("#greedy-answer")).to_contain_text("score")
    drawn = sorted(page.locator("#finished button").all_text_contents())

    page.locator("#penalty").fill("0")
    expect(page.locator("#tree")).not_to_have_class("outdated")
    options = {"temperature": 1.5, "beam_width": 4, "length_penalty": 0}
    best = client.translate(TRAIN, target_language="de", seed=requests[-1]["seed"], **options).text
    greedy = client.translate(TRAIN, target_language="de", beam_width=1).text
    assert sorted(page.locator("#finished button").all_text_contents()) == drawn
    expect(page.locator(".answers h2")).to_have_text(["Best sample", "Greedy"])
    expect(page.locator(".answers .text")).to_have_text([best, greedy])


@pytest.mark.parametrize("default", ["temperature=50", "beam_groups=2"])
def test_a_servers_default_of_samples_or_groups_leaves_the_pages_beam_a_beam(tab, default):
    model = ["--model", "tests.gateway.browser.capitals:Capitals", "--default", default]
    with running_server(*model) as server, running_bridge(server.address) as bridge:
        tab.goto(bridge.url)
        expect(tab.locator("#controls")).to_be_visible()
        tab.locator("#width").fill("3")
        assert translate(tab, "We go home.") == "WE GO HOME."
        grow(tab, "We go home.", 3)
        expect(tab.locator(".answers .text")).to_have_text(["WE GO HOME."] * 2)
