from dataclasses import replace

from playwright.sync_api import expect

from tests.browser import wait_until
from tests.projects import copy_project, erase_project, load_state, save_config
from verbalize.workspace.project import Project


def get_card(driver, project):
    return driver.main.get_by_test_id("stHorizontalBlock").filter(has=driver.page.locator(f".st-key-open-{project.id}"))


def test_export_double_clicked_import_rename_delete_and_restore(open_app, project, tmp_path):
    project.rename("Original")
    driver, existing = open_app(project), set(Project.list_all())
    get_card(driver, project).get_by_role("button", name="Export").click()
    archive = driver.download_file("Everything", tmp_path / "project.zip")
    driver.page.keyboard.press("Escape")
    driver.click_text("Import a project or a classifier")
    driver.main.locator("input[type=file]").set_input_files(archive)
    driver.main.get_by_role("button", name="Import", exact=True).dblclick(delay=60)
    driver.page.get_by_role("heading", name="Label words").wait_for()
    driver.wait_for_idle()
    (copy,) = set(Project.list_all()) - existing
    assert (copy.get_name(), load_state(copy).corpus) == ("Original (2)", load_state(project).corpus)

    driver.open_page("Start")
    get_card(driver, copy).get_by_role("button", name="Rename").click()
    driver.page.get_by_role("textbox", name="Name", exact=True).fill("Copy")
    driver.press_button("Save the name")
    get_card(driver, copy).get_by_role("button", name="Delete").click()
    expect(driver.dialog).to_contain_text("Delete “Copy”?")
    expect(driver.dialog).to_contain_text("88 labels")
    driver.dialog.get_by_role("button", name="Delete the project").dblclick(delay=60)
    expect(driver.dialog).to_have_count(0)
    driver.wait_for_idle()
    assert set(Project.list_all()) == existing
    driver.click_text("Recently deleted (1)")
    driver.press_button("Restore")
    wait_until(copy.exists)
    erase_project(copy)


def test_back_returns_to_the_previous_project(open_app, project):
    other = copy_project(project)
    project.rename("Project A")
    other.rename("Project B")
    driver = open_app(project, "articles")
    sidebar = driver.page.get_by_test_id("stSidebar")
    driver.open_page("Train")
    driver.open_page("Start")
    get_card(driver, other).get_by_role("link", name="Open").click()
    expect(sidebar).to_contain_text("Project B")
    driver.wait_for_idle()
    for title in ("Verbalize", "Train", "Articles"):
        driver.page.go_back()
        expect(driver.main.get_by_role("heading", name=title, exact=True)).to_be_visible()
        expect(sidebar).to_contain_text("Project A")
        driver.wait_for_idle()
    erase_project(other)


def test_names_stay_text_on_every_page(open_app, trained_project):
    name, config = "![x](x.png) <b>**$a$**", load_state(trained_project).config
    save_config(trained_project, config.with_class(0, replace(config.classes[0], name=name)))
    trained_project.rename(name)
    driver = open_app(trained_project, "label_words")
    expect(driver.main.get_by_text(name).first).to_be_visible()
    for title in ("Label words", "Review", "Articles", "Train", "Results", "Studies", "Predict", "Start"):
        driver.open_page(title)
        assert not driver.page.locator("img, b, .katex").count()
