import pytest

from tests.browser import AppDriver, run_server
from tests.projects import copy_project, erase_project


@pytest.fixture(scope="package")
def server_url(tmp_path_factory):
    with run_server(tmp_path_factory.mktemp("server")) as url:
        yield url


@pytest.fixture
def project(project_template):
    """A project in the workspace of the server that these tests share."""
    yield (project := copy_project(project_template))
    erase_project(project)


@pytest.fixture
def open_app(browser, server_url):
    yield lambda project, page="", **options: AppDriver(browser, f"{server_url}/{page}?project={project.id}", **options)
    for context in browser.contexts:
        context.close()
