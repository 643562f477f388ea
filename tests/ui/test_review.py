from playwright.sync_api import expect

from tests.projects import check_articles, get_labels_by_text, load_state, remove_file, save_config, wait_for_jobs
from verbalize.services.codebook import add_classes
from verbalize.workspace import labelling


def test_a_key_always_means_one_class(open_app, project, config):
    save_config(project, add_classes(config, [f"Topic {letter}" for letter in "pqrstuvw"]))
    remove_file(project, "labelled")
    driver = open_app(project, "review")
    expect(driver.main.get_by_role("button", name="Topic w")).to_be_visible()
    driver.wait_for_idle()
    article, expected = driver.page.locator(".st-key-article"), {}
    for count, (key, name) in enumerate(
        [("2", "Health"), ("d", "Topic w"), ("2", "Health"), ("n", "None of these")], 1
    ):
        expected[article.inner_text().strip()] = name
        driver.page.keyboard.press(key)
        driver.expect_text(f"You have taught it {count}")
        driver.wait_for_idle()
    assert get_labels_by_text(project) == expected
    expect(driver.main.get_by_role("button", name="None of these").filter(has_not_text="Take back")).to_have_count(1)


def test_a_label_issue_is_settled_and_undo_on_teach_leaves_it(open_app, project):
    state = load_state(project)
    for article in state.corpus.unlabelled[:3]:
        labelling.save_label(load_state(project), article, 0, "active")
    driver = open_app(project, "review")
    driver.open_tab("Doubtful labels")
    texts = driver.main.get_by_test_id("stText")
    kept_text = texts.first.inner_text()
    driver.press_button("Keep ")
    expect(texts.filter(has_text=kept_text)).to_have_count(0)
    corrected_text = texts.first.inner_text().strip()
    new_name = next(name for name in state.config.names if name != get_labels_by_text(project)[corrected_text])
    driver.select_option("Another class", new_name)
    labels = get_labels_by_text(project)
    assert labels[corrected_text] == new_name

    driver.open_tab("Teach")
    driver.page.keyboard.press("u")
    driver.expect_text("You have taught it 2")
    remaining = get_labels_by_text(project)
    assert (len(remaining), remaining[corrected_text]) == (len(labels) - 1, new_name)


def test_the_last_check_can_be_taken_back(open_app, project):
    check_articles(project, len(labelling.list_unchecked_articles(load_state(project))) - 1)
    driver = open_app(project, "review")
    wait_for_jobs(project)
    driver.open_tab("Check")
    driver.press_button("Health")
    driver.expect_text("There is no article left to check")
    driver.press_button("Take back the last one")
    assert len(labelling.list_unchecked_articles(load_state(project))) == 1


def test_a_label_is_saved_when_the_next_click_arrives_during_its_callback(open_app, project):
    driver = open_app(project, "review")
    driver.expect_text("You have taught it 0")
    with project.open_transaction(write=True):  # Blocks the callback until the second click has been sent.
        driver.main.get_by_role("button", name="None of these").click()
        driver.page.wait_for_timeout(1000)
        driver.get_navigation_link("Articles").click()
        driver.page.wait_for_timeout(1000)
    driver.expect_text("33 labelled")
    assert "None of these" in get_labels_by_text(project).values()
