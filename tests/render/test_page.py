import pytest

from calibrate import Case, agree, compare, estimate, evaluate, observe
from calibrate.metrics import ExactMatch, PatternMatch
from tests.support.browser import HOSTILE, PHONE, opened

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize("options", [{}, PHONE])
def test_hostile_text_stays_text_and_cases_can_be_searched_and_filtered(browser, options):
    ids = [f"{HOSTILE[n % 7]}#{n}" for n in range(70)]
    cases = [{"id": case, "input": case, "actual_output": f"answer {case}\0"} for case in ids]
    classes = HOSTILE[1], HOSTILE[4]
    labels = [
        {"id": case, "annotator": name, "criterion": HOSTILE[2], "label": classes[n % 2]}
        for n, case in enumerate(ids)
        for name in HOSTILE[:2]
    ]
    # The first 30 are always wrong, and the next 10 are wrong once in three calls.
    verdicts = [
        {
            "id": case,
            "judge_name": HOSTILE[0],
            "criterion": HOSTILE[2],
            "repeat": repeat,
            "verdict": classes[(n + (n < 30 or (n < 40 and repeat == 0))) % 2],
            "reason": f"why-{n}-{repeat} {HOSTILE[0]}",
        }
        for n, case in enumerate(ids)
        for repeat in range(3)
    ]
    with opened(browser, agree(labels, verdicts, cases=cases), **options) as page:
        entries = page.locator(".entry")
        assert page.inner_text(".about bdi") == f"{HOSTILE[0]} on {HOSTILE[2]}"
        assert (page.inner_text(".found")[:14], entries.count()) == ("40 of 70 cases", 25)
        page.click(".more")
        assert entries.count() == 40
        page.get_by_label("Kind").select_option("Unstable")
        assert entries.count() == 10
        page.get_by_label("Kind").select_option("")
        page.get_by_label("Search").fill("يمكنك")
        assert entries.count() == 10
        page.get_by_label("Search").fill("WHY-7-2")
        entries.click()
        details = page.inner_text(".opened")
        assert all(f"why-7-{repeat} {HOSTILE[0]}" in details for repeat in range(3))
        assert ids[7] in details
        assert page.locator(".remark").count() == 5
        ink = page.evaluate("getComputedStyle(document.body).color")
        label = page.locator("svg text", has_text="This judge")
        assert label.evaluate("text => getComputedStyle(text).fill") == ink
        assert (int(ink[4:].split(",")[0]) > 128) == (options is PHONE)


def test_an_evaluation_lists_its_failures_first_with_their_spans(browser):
    @observe(name=HOSTILE[1], type="retriever", metrics=[PatternMatch("never")])
    def retrieve(question):
        return HOSTILE[0]

    @observe()
    def answer(question):
        return retrieve(question) if question == HOSTILE[4] else "yes"

    cases = [Case(id=text, input=text, expected_output="yes") for text in ("fine", HOSTILE[4])]
    with opened(browser, evaluate(cases, [ExactMatch()], app=answer), **PHONE) as page:
        assert page.inner_text("h1") == "This run fails."
        assert page.locator(".entry > summary code").all_inner_texts() == [HOSTILE[4], "fine"]
        page.locator(".entry > summary").first.click()
        retriever = page.locator(".span", has=page.locator(".tag", has_text="retriever"))
        assert retriever.evaluate("span => span.style.getPropertyValue('--depth')") == "2"
        retriever.locator("summary").click()
        assert HOSTILE[1] in retriever.inner_text()
        assert HOSTILE[0] in retriever.inner_text()
        assert "failed" in retriever.locator("summary").inner_text()


def ids(page):
    return page.locator(".entry > summary code").all_inner_texts()


def cut_off(page):
    """The tables that need scrolling."""
    return page.locator(".scroll:visible").evaluate_all(
        "all => all.filter(e => e.scrollWidth > e.clientWidth || e.scrollHeight > e.clientHeight)"
        ".map(e => e.innerText)"
    )


def test_a_cell_a_slice_or_an_id_finds_its_cases_even_where_the_judge_agrees(browser):
    labels, weak = ["pass", "fail"] * 100, "返品と交換に関するお問い合わせ（海外）"
    topics = [weak] * 60 + [weak.replace("海外", "国内")] * 140
    cases = [{"id": 199 - n, "input": "7", "metadata": {"topic": topics[n]}} for n in range(200)]
    verdicts = [{"id": 199 - n, "verdict": "pass" if n < 60 else labels[n]} for n in range(200)]
    verdicts[192]["reason"] = "A line.\n" * 2000
    given = {199 - n: label for n, label in enumerate(labels)}
    with opened(browser, agree(given, verdicts, cases=cases)) as page:
        assert page.inner_text(".found").startswith("30 of 200 cases · the first 25 are shown")
        page.click(".cell >> text=70")
        assert page.inner_text(".found").startswith("70 of 200")
        assert all(int(case) < 140 and int(case) % 2 == 0 for case in ids(page))
        names = page.locator("g[data-pick]")
        assert ["海外" in name for name in names.all_text_contents()] == [True, False]
        chart = page.locator("figure", has=names).bounding_box()
        assert names.first.bounding_box()["width"] < chart["width"] / 2
        names.first.click()
        assert page.inner_text(".found").startswith("60 of 200")
        assert min(map(int, ids(page))) >= 140
        page.get_by_role("button", name="Clear").click()
        page.get_by_label("Search", exact=True).fill("海外")
        assert page.inner_text(".found").startswith("60 of 200")
        page.get_by_label("Search", exact=True).fill("7")
        assert ids(page)[0] == "7"
        page.locator(".entry > summary").first.click()
        assert page.inner_text(".fact") == f"topic {topics[-1]}"
        page.locator(".tall > .show-all").wait_for()
        assert page.locator(".entry").first.bounding_box()["height"] < 800


def test_pairs_that_flip_with_the_order_are_listed(browser):
    said = {"steady": "aa", "flips": "ab", "wrong": "bb", "other": "bb"}
    verdicts = [
        {"id": case, "order": order, "verdict": verdict}
        for case, both in said.items()
        for order, verdict in zip(("ab", "ba"), both, strict=True)
    ]
    with opened(browser, agree(dict(zip(said, "aaab", strict=True)), verdicts)) as page:
        assert ids(page) == ["wrong", "flips"]
        assert page.locator(".tag").all_inner_texts() == ["Disagreement", "Flips with order"]


def test_rounding_never_contradicts_the_verdict(browser):
    cases = [Case(id=n, actual_output="a", expected_output="ab"[n == 0]) for n in range(300)]
    with opened(browser, evaluate(cases, [ExactMatch()])) as page:
        assert page.inner_text(".tiles b") == "99.7%"
    # 101 of 502 are wrong on each side, so kappa is 1 - 202/502.
    labels = ["pass"] * 502 + ["fail"] * 502
    verdicts = ["fail"] * 101 + ["pass"] * 502 + ["fail"] * 401
    with opened(browser, agree(labels, verdicts)) as page:
        assert "it scores 0.598. It needs to reach 0.60" in page.inner_text(".answer")


def test_an_evaluation_lists_cases_with_their_repeats_inside_and_says_where_it_broke(browser):
    def answer(question):
        return {"fine": "yes", "nothing": None}[question]

    cases = [Case(id=x, input=x, expected_output="yes") for x in ("fine", "nothing", "raises")]
    with opened(browser, evaluate(cases, [ExactMatch()], app=answer, repeats=3)) as page:
        assert (page.inner_text(".found"), len(ids(page))) == ("3 of 3 cases", 3)
        line = answer.__code__.co_firstlineno + 1
        for case, said in (("raises", f"test_page.py:{line}"), ("nothing", "returned None")):
            page.get_by_label("Search").fill(case)
            page.locator(".entry > summary").first.click()
            page.get_by_text("repeat 2").click()
            assert ids(page)[:4] == [case, "repeat 1", "repeat 2", "repeat 3"]
            assert said in page.inner_text(".opened")


def test_half_points_are_shown_and_the_page_says_which_labels_count(browser):
    rated = {"ana": [4, 5, 1, 4], "bo": [4, 5, 1, 4], "cy": [5, 5, 2, 3]}
    labels = [{"id": n, "annotator": k, "label": v[n]} for k, v in rated.items() for n in range(4)]
    verdicts = dict(enumerate([4.5, 5, 1, 4.5]))
    with opened(browser, agree(labels, verdicts)) as page:
        assert "each annotator in turn" in page.inner_text(".answer")
    with opened(browser, agree(labels, verdicts, consensus="majority")) as page:
        assert "compared with their majority" in page.inner_text(".answer")
        assert "4.5" in page.locator("[aria-label='How the scale is used']").text_content()
        page.click(".cell >> text=2")
        assert (ids(page), page.input_value("[name=Verdict]")) == (["0", "3"], "4.5")


@pytest.mark.parametrize("options", [{}, PHONE])
def test_a_ranking_and_six_classes_are_legible_and_print_whole(browser, options):
    classes = [f"a long name for a kind of refusal, number {n}" for n in range(6)]
    names = [f"a-judge-of-the-support-team-with-a-long-name-{n}" for n in "ab"]
    labels = {n: classes[n % 6] for n in range(60)}
    verdicts = [
        {"id": n, "judge_name": name, "verdict": classes[(n + (n < 30 * at)) % 6]}
        for at, name in enumerate(names)
        for n in labels
    ]
    with opened(browser, agree(labels, verdicts), **options) as page:
        ranked = page.locator(".figures a")
        assert [name[-2:] for name in ranked.all_inner_texts()] == ["-a", "-b"]
        heads = page.locator(".confusion").first.locator("tbody th").all_inner_texts()
        assert [head[-1] for head in heads[:6]] == list("012345")
        assert cut_off(page) == []
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 720, "height": 1000})
        assert page.locator(".part .confusion:visible").count() == 2
        assert "the first 25 are shown" in page.inner_text("#part-2 .found")
        assert cut_off(page) == []
        page.emulate_media(media="screen")
        ranked.last.click()
        assert page.get_attribute("#part-2", "open") is not None


def test_a_compared_judge_has_the_terminals_verdict(browser):
    labels = ["pass", "fail"] * 100
    table = {"human": labels, "judge_best": labels, "judge_less": labels[:36][::-1] + labels[36:]}
    found = compare(agree(table))
    row = next(line for line in str(found).splitlines() if line.strip().startswith("judge_less"))
    with opened(browser, found) as page:
        badge = page.inner_text("#part-2 > summary .badge")
        assert row.endswith("fail, worse")
        assert badge.endswith("Fail, worse")
        assert "eliable" not in page.text_content("#part-2")


def test_criteria_are_charted_together_and_their_sections_stay_together(browser):
    rows = [{"id": n, "criterion": c, "label": n % 2} for n in range(20) for c in ("facts", "tone")]
    verdicts = [
        {"id": row["id"], "criterion": row["criterion"], "judge_name": name, "verdict": said}
        for row in rows
        for name, said in (("good", row["label"]), ("bad", row["id"] // 2 % 2))
    ]
    with opened(browser, agree(rows, verdicts)) as page:
        assert "tone: good" in page.get_by_label("Kappa by criterion").text_content()
        assert page.locator(".part > summary bdi").all_inner_texts() == [
            f"{name} on {criterion}" for criterion in ("facts", "tone") for name in ("good", "bad")
        ]


@pytest.mark.parametrize(
    ("by", "chart", "says"),
    [("system", "How far they differ", "v2−v1"), ("week", "Pass rates", "2026-W02")],
)
def test_versions_and_weeks_are_charted(browser, by, chart, says):
    cases = [
        {"id": n, "metadata": {"system": f"v{1 + n % 2}", "time": f"2026-01-{5 + n % 3 * 7:02}"}}
        for n in range(300)
    ]
    verdicts = {n: "pass" if n % 5 else "fail" for n in range(300)}
    result = agree({n: verdicts[n] for n in range(120)}, verdicts, cases=cases)
    with opened(browser, estimate(result, design="random", by=by), **PHONE) as page:
        assert says in page.get_by_label(chart).text_content()
        assert cut_off(page) == []
