import pytest

from tests import tiny_models
from tests.browser import AppDriver, find_free_port, run_server
from tests.identity_provider import CLIENT_ID, run_identity_provider
from verbalize import VerbalizeError
from verbalize.encoding.hub import find_local_directory

ALLOWED = {"email": "Analyst@example.org", "email_verified": True}
REFUSED = [ALLOWED | {"email": "other@example.org"}, ALLOWED | {"email_verified": False}, {"email": ALLOWED["email"]}]


def test_serving_beyond_loopback_needs_sign_in(run_failing_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "needs sign-in" in run_failing_command("serve", address="0.0.0.0")


def test_visitors_cannot_name_a_directory_of_the_server(tiny_model, monkeypatch):
    monkeypatch.setenv("VERBALIZE_SHARED", "1")
    with pytest.raises(VerbalizeError):
        find_local_directory(tiny_model())


def test_only_listed_people_see_pages_and_downloads(browser, trained_project, tmp_path):
    project, port = trained_project, find_free_port()
    (tmp_path / ".streamlit").mkdir()
    with run_identity_provider() as provider:
        (tmp_path / ".streamlit" / "secrets.toml").write_text(f"""
            [auth]
            redirect_uri = "http://127.0.0.1:{port}/oauth2callback"
            cookie_secret = "{"only for this test " * 3}"
            client_id = "{CLIENT_ID}"
            client_secret = "unused"
            server_metadata_url = "{provider.url}/.well-known/openid-configuration"
            [verbalize]
            allowed = ["analyst@example.org"]
        """)

        def sign_in(user, expected_text):
            provider.user, driver = user, AppDriver(browser, url)
            driver.page.get_by_role("button", name="Sign in").click()
            driver.expect_text(expected_text)
            return driver

        with run_server(tmp_path, port) as url:
            # The very first visit after a start is a deep link.
            for page in ("results", "articles", "label_words", "review", "train", "studies", "predict", "start"):
                anonymous = AppDriver(browser, f"{url}/{page}?project={project.id}")
                assert anonymous.main.inner_text().split() == ["Verbalize", "Sign", "in"]
                assert "local news" not in anonymous.page.content()

            driver = sign_in(ALLOWED, "Your projects")
            driver.page.goto(f"{url}/predict?project={project.id}")
            driver.open_tab("Download")
            link = f"{url}/{driver.main.get_by_role('link', name='Download the classifier').get_attribute('href')}"
            assert driver.page.request.get(link).body().startswith(b"PK")
            driver.open_tab("Classify a file")
            driver.upload_file(tiny_models.TEST)
            driver.expect_text("Classify 56 rows")

            for refused_driver in (anonymous, *(sign_in(user, "not on the list") for user in REFUSED)):
                assert refused_driver.page.request.get(link).status == 403
