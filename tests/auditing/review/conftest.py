import pytest

from tests.auditing.review.browsers import PROGRAMS, Page, launch


@pytest.fixture(scope="session", params=PROGRAMS)
def browser(request, tmp_path_factory):
    downloads = tmp_path_factory.mktemp("downloads")
    with launch(request.param, downloads) as driver:
        yield Page(driver, downloads)


@pytest.fixture
def page(browser):
    """A page that raises no error, asks for nothing elsewhere, and leaves no decisions behind."""
    browser.resize(1300, 900)
    yield browser
    browser.check_no_errors()
    browser.run("localStorage.clear()")
