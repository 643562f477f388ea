from dataclasses import replace

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests import tiny_models
from tests.browser import wait_until
from tests.projects import erase_project, load_state, save_config, train_run
from verbalize.data.corpus import get_article_key
from verbalize.services.codebook import get_word_lists
from verbalize.services.live_model import LiveModel
from verbalize.workspace.labelling import list_unchecked_articles
from verbalize.workspace.project import Project
from verbalize.workspace.runs import Run


def get_words(project, class_index=0):
    return {word.word: word for word in get_word_lists(load_state(project).config)[class_index]}


def get_class(project, class_index=0):
    return load_state(project).config.classes[class_index]


def get_switch(driver, word):
    return driver.page.get_by_role("switch", name=word, exact=True)


def wait_for_saves(driver):
    expect(driver.page.locator("[aria-busy=true]")).to_have_count(0)
    driver.wait_for_idle()


def submit_text(driver, label, text):
    field = driver.page.get_by_role("textbox", name=label, exact=True)
    field.fill(text)
    field.press("Enter")
    wait_for_saves(driver)


def test_word_edits_with_undo_redo_and_versions(open_app, project):
    driver, original = open_app(project, "label_words", width=1280), get_words(project)
    _, first, second, *others = original
    driver.expect_text("of your 32 labelled articles")
    get_switch(driver, first).press("Space")
    submit_text(driver, f"Weight of {second}", "0,5")
    driver.expect_text(f"Last edit: Set the weight of “{second}” to 0.5 in Transport")
    submit_text(driver, f"Weight of {second}", "-3")
    expect(driver.main.get_by_role("alert")).to_contain_text("above 0")
    driver.page.keyboard.press("Escape")
    assert (get_words(project)[first].on, get_words(project)[second].weight) == (False, 0.5)
    driver.press_button("Take it back")
    driver.press_button("Undo")
    assert get_words(project) == original
    driver.press_button("Redo")
    assert (get_words(project)[first].on, get_words(project)[second].weight) == (False, original[second].weight)
    expect(get_switch(driver, first)).not_to_be_checked()

    driver.press_button("Versions")
    driver.fill_field("Save the words and templates as", "Without one")
    driver.press_button("Save version")
    driver.page.keyboard.press("Escape")
    driver.press_button("Undo")
    driver.press_button("Versions")
    driver.press_button("Restore this version")
    driver.page.keyboard.press("Escape")
    assert not get_words(project)[first].on

    # No click waits for the previous one, and the last changes the class.
    health_words = get_words(project, 1)
    for word in others[:6]:
        get_switch(driver, word).dispatch_event("click")
    driver.page.get_by_role("radio", name="Health").dispatch_event("click")
    driver.expect_text("Articles in Health")
    wait_for_saves(driver)
    assert [word for word, entry in get_words(project).items() if not entry.on] == [first, *others[:6]]
    assert get_words(project, 1) == health_words
    driver.press_button("Neighbours off")
    wait_for_saves(driver)
    assert [word for word, entry in get_words(project, 1).items() if entry.on] == list(get_class(project, 1).core)
    driver.press_button("All off")
    expect(driver.main.get_by_role("alert")).to_contain_text("needs at least one label word")
    driver.press_button("All on")
    wait_for_saves(driver)
    assert get_words(project, 1) == health_words


def test_typed_text_survives_other_edits_and_the_slider_is_for_one_class(open_app, project):
    driver, markup = open_app(project, "label_words", width=390), "<b>tram</b>"
    submit_text(driver, "More words", markup)
    expect(get_switch(driver, markup)).to_be_in_viewport()
    driver.page.get_by_role("textbox", name="More words").fill("bus")
    driver.press_button("Add with neighbours")
    driver.fill_field("More words", "-ve road")
    driver.page.get_by_role("textbox", name="Definition").fill("Buses and trains.")
    driver.page.get_by_role("slider").focus()
    for _ in range(3):
        driver.page.keyboard.press("ArrowLeft")
    wait_for_saves(driver)
    expect(driver.page.get_by_role("textbox", name="More words")).to_have_value("-ve road")
    driver.press_button("Add")
    wait_for_saves(driver)
    definition = get_class(project)
    assert (list(definition.core), definition.added) == (["transport", "bus"], (markup, "-ve road"))
    assert definition.description == "Buses and trains."
    assert list(map(load_state(project).config.get_neighbour_count, range(4))) == [12, 15, 15, 15]
    expect(driver.main.locator(".row bdi").filter(has_text="tram").first).to_have_text(markup)
    assert driver.main.locator(".root").first.evaluate("root => root.scrollWidth <= root.clientWidth")
    assert driver.main.evaluate("main => main.scrollWidth <= main.clientWidth")

    for word in (markup, "-ve road", "bus"):
        driver.page.get_by_role("button", name=f"Remove {word}", exact=True).click()
    wait_for_saves(driver)
    assert (list(get_class(project).core), get_class(project).added) == (["transport"], ())
    for opener in ("More like this: transport", "Suggest words"):
        driver.press_button(opener)
        chip = driver.main.locator(".chip").first
        word = chip.inner_text().removeprefix("+ ")
        chip.click()
        wait_for_saves(driver)
        assert get_class(project).added[-1] == word


def test_a_rule_shows_its_matches_conflicts_and_moved_articles(open_app, project):
    driver, state = open_app(project, "label_words"), load_state(project)
    live_model = LiveModel(state.config, state.corpus)
    classes, rows = live_model.predict_rows().classes, live_model.term_index.find_rows("doctor")
    gained_rows = rows[classes[rows] != 0]
    submit_text(driver, "Always this class if it contains", "doctor")
    effects = driver.page.locator(".st-key-effects")
    expect(driver.main.locator(".rule-row")).to_contain_text(f"in {len(rows)} articles")
    expect(driver.main.locator(".rule-row")).to_contain_text("Contradicts")
    expect(effects).to_contain_text(f"{len(gained_rows)} gained, 0 lost")
    expect(effects.get_by_test_id("stMetricValue")).to_have_text(
        f"{(classes == 0).sum() + len(gained_rows)} of {len(classes)}"
    )
    gained_texts = {live_model.articles[row]["text"] for row in gained_rows}
    audit_texts = {article["text"] for article in list_unchecked_articles(state)}
    driver.wait_for_idle()
    assert set(effects.locator(".gained .text").all_inner_texts()) == gained_texts - audit_texts
    expect(effects.locator("mark.rule").first).to_contain_text("octor")

    driver.press_button(f"Read the {len(rows)} articles with doctor")
    expect(effects).to_contain_text(f"{len(rows)} articles with “doctor”")
    effects.locator(".card").filter(has_text="labelled Health").get_by_text("Explain and fix").first.click()
    expect(driver.dialog).to_contain_text("A rule says always Transport")
    text = driver.dialog.locator(".text").first.inner_text()
    driver.select_option("Class to fix", "Education")
    driver.press_button("Label it as this class")
    expect(driver.dialog).to_contain_text("Its label is Education")
    labelled = load_state(project).corpus.labelled
    assert labelled.labels[[article["text"] for article in labelled.articles].index(text)] == 2
    driver.page.keyboard.press("Escape")
    expect(driver.dialog).to_have_count(0)

    driver.open_tab("All classes")
    expect(driver.main.locator("li.row")).to_have_count(4)
    expect(driver.main.locator("li.row").first).to_contain_text("1 rule")
    driver.main.locator(".name").get_by_role("button", name="Health").click()
    driver.expect_text("Articles in Health")
    submit_text(driver, "Always this class if it contains", "doctor")
    expect(driver.main.locator(".rule-row")).to_contain_text(f"a rule of “Transport” in {len(rows)} articles")
    driver.press_button("Remove the rule doctor")
    wait_for_saves(driver)
    assert [get_class(project, index).include_keywords for index in (0, 1)] == [("doctor",), ()]


def test_two_tabs_never_overwrite_each_other(open_app, project):
    first, second = open_app(project, "label_words"), open_app(project, "label_words")
    submit_text(first, "Definition", "Buses.")
    submit_text(second, "Definition", "Trams.")
    second.expect_text("changed in another tab")
    expect(second.page.get_by_role("textbox", name="Definition")).to_have_value("Trams.")
    assert get_class(project).description == "Buses."


def test_deleting_a_class_counts_its_labels_and_a_long_template_is_refused(open_app, project):
    driver, config = open_app(project, "label_words"), load_state(project).config
    driver.open_tab("All classes")
    driver.click_text("Suggested changes")
    driver.click_text("Add, rename, merge or delete classes")
    driver.select_option("Delete", "Health")
    driver.press_button("Delete class")
    expect(driver.dialog).to_contain_text("It has 22 labels")
    driver.confirm_dialog("Delete the class")
    assert "Health" not in load_state(project).config.names
    driver.press_button("Undo")
    driver.open_tab("Templates")
    driver.fill_field("Templates, one a line", "{mask} {text}" + " word" * 600)
    driver.press_button("Save templates")
    expect(driver.main.get_by_role("alert")).to_contain_text("template")
    assert load_state(project).config == config
    driver.open_tab("Model")
    driver.main.get_by_text("tokens, as in the paper").click()
    wait_until(lambda: load_state(project).config.neighbour_source == "tokens")
    driver.fill_field("Compare the sources", "bus")
    expect(driver.main.get_by_test_id("stDataFrame")).to_be_visible()


@pytest.mark.slow
def test_a_codebook_is_imported_exported_and_starts_a_project(open_app, project, models, tmp_path):
    rows = [("T1", "Transport", "Buses and trains.", "tram", "Ann"), ("S1", "Sport", "Matches.", "goal; referee", "Bo")]
    pd.DataFrame(rows, columns=["code", "name", "definition", "keywords", "coder"]).to_csv(
        tmp_path / "in.csv", index=False
    )
    driver, existing = open_app(project, "label_words"), set(Project.list_all())
    driver.open_tab("Import and export")
    driver.upload_file(tmp_path / "in.csv")
    driver.expect_text("not used: “coder”")
    driver.press_button("Use this codebook for 2 classes")
    words = pd.read_csv(driver.download_file("Export the words", tmp_path / "words.csv"))
    assert {"goal", "referee"} <= set(words[words["class"] == "Sport"]["word"])
    exported = driver.download_file("Export the codebook", tmp_path / "out.csv")

    driver.open_page("Start")
    driver.click_text("Upload a codebook")
    driver.upload_file(exported)
    driver.expect_text("5 classes, as they will be read")
    driver.select_option("Language model", models["model"])
    driver.press_button("Create project")
    expect(driver.page.get_by_role("textbox", name="Definition")).to_have_value("Buses and trains.")
    (created,) = set(Project.list_all()) - existing
    config = load_state(created).config
    erase_project(created)
    assert (config.names, config.classes[4].code) == ([*tiny_models.CLASSES, "Sport"], "S1")


def test_a_fix_from_a_test_article_is_declared_in_later_results(open_app, project):
    definition = replace(get_class(project), include_keywords=("patient",))
    save_config(project, load_state(project).config.with_class(0, definition))
    train_run(project)
    driver = open_app(project, "results")
    driver.open_tab("What each step added")
    expect(driver.main.get_by_test_id("stVegaLiteChart")).to_contain_text(
        f"{Run.get_by_number(project, 1).report.get_accuracy().value:.1%}"
    )
    driver.open_tab("Errors")
    card = driver.main.locator(".card").filter(has=driver.page.locator("mark.rule"), has_text="Labelled Health").first
    text = card.locator(".text").inner_text()
    card.get_by_text("Explain and fix").click()
    expect(driver.dialog).to_contain_text("Run 1 said Transport")
    expect(driver.dialog).to_contain_text("cannot be labelled here")
    expect(driver.dialog.get_by_role("button", name="Label it")).to_have_count(0)
    driver.select_option("Class to fix", "Transport")
    driver.fill_field("Word or phrase", "patient")
    driver.press_button("Rule: never this class")
    expect(driver.dialog).to_contain_text("With your edits, a quick run would say")
    expect(driver.dialog).not_to_contain_text("would say Transport")
    definition = get_class(project)
    assert (definition.exclude_keywords, definition.source_keys) == (("patient",), (get_article_key({"text": text}),))
    train_run(project)
    driver.page.reload()
    expect(driver.page.locator(".st-key-summary")).to_contain_text("You took words or rules from 1 of these articles")
